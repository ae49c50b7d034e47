//go:build cgo

package static

/*
#cgo LDFLAGS: -static

// glibc's own would load libraries at run time, and the linker would warn of each.
// They come with the packages net and os/user, and neither program calls any.
#define REFUSE(lookup) __attribute__((weak)) int lookup(void) { return -1; }
REFUSE(getaddrinfo) REFUSE(freeaddrinfo)
REFUSE(getgrouplist) REFUSE(getgrgid_r) REFUSE(getgrnam_r) REFUSE(getpwnam_r) REFUSE(getpwuid_r)
*/
import "C"
