// Proof says where it runs, and on which architecture.
package main

import (
	"fmt"
	"os"
	"runtime"
	"time"
)

func main() {
	fmt.Printf("%s runs on %s\n", os.Args[1], runtime.GOARCH)
	// The kernel panics when a machine's first process ends.
	for os.Args[0] == "/init" {
		time.Sleep(time.Hour)
	}
}
