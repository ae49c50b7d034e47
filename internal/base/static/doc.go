// Package static has the program that imports it linked statically. HookOS has no C library and a node may have an
// older one, yet a plain `go install` links one in wherever it finds a C compiler. The program must set netdns=go.
package static
