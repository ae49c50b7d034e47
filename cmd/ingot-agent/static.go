//go:build cgo

// HookOS has no C library, and a plain `go install` links one in wherever it finds
// a C compiler. This file has it linked statically, and keeps lookups away from it.

//go:debug netdns=go

package main

/*
#cgo LDFLAGS: -static

// glibc's own would load libraries at run time, and the linker would warn of each.
// They come with the packages net and os/user, and the agent calls none.
#define REFUSE(lookup) __attribute__((weak)) int lookup(void) { return -1; }
REFUSE(getaddrinfo) REFUSE(freeaddrinfo)
REFUSE(getgrouplist) REFUSE(getgrgid_r) REFUSE(getgrnam_r) REFUSE(getpwnam_r) REFUSE(getpwuid_r)
*/
import "C"
