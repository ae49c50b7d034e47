// Probe is a container's program that tries the NICs of the machine, and names the drivers of its NICs and disks.
// Each argument is MAC,ADDRESS/BITS,GATEWAY. It prints a line for each NIC and for each disk.
package main

import (
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/vishvananda/netlink"
	"golang.org/x/net/icmp"
	"golang.org/x/net/ipv4"
)

const (
	pings, pingSize = 100, 1400
	patience        = 2 * time.Minute
)

func main() {
	for _, arg := range os.Args[1:] {
		words := strings.Split(arg, ",")
		link := findLink(words[0])
		if link == nil {
			fmt.Printf("probed %s none: no driver\n", words[0])
			continue
		}
		outcome := "ok"
		if err := errors.Join(ping(link, words[1], words[2]), netlink.LinkSetDown(link)); err != nil {
			outcome = err.Error()
		}
		fmt.Printf("probed %s %s: %s\n", words[0], driverOf("/sys/class/net/"+link.Attrs().Name), outcome)
	}
	disks, _ := filepath.Glob("/sys/block/*/device") // The pattern is well formed.
	for _, disk := range disks {
		disk = filepath.Dir(disk)
		sectors, _ := os.ReadFile(disk + "/size") // The test misses a disk that has no size.
		fmt.Printf("probed %s %s: %s\n", bytes.TrimSpace(sectors), driverOf(disk), filepath.Base(disk))
	}
}

func findLink(mac string) netlink.Link {
	links, _ := netlink.LinkList() // The test misses a NIC that is not listed.
	for _, link := range links {
		// QEMU's USB adapter changes the first byte.
		if strings.HasSuffix(link.Attrs().HardwareAddr.String(), mac[2:]) {
			return link
		}
	}
	return nil
}

// driverOf returns the module of the nearest driver above a device that is not the one for all SCSI disks or SD cards.
func driverOf(device string) string {
	dir, _ := filepath.EvalSymlinks(device)
	for ; len(dir) > 1; dir = filepath.Dir(dir) {
		module, err := os.Readlink(dir + "/driver/module")
		if name := filepath.Base(module); err == nil && name != "sd_mod" && name != "mmc_block" {
			return name
		}
	}
	return "none"
}

// ping sends random bytes to a gateway that only this link leads to, and waits for each packet to come back.
func ping(link netlink.Link, address, gateway string) error {
	own, err := netlink.ParseAddr(address)
	if err != nil {
		return err
	}
	if err := errors.Join(netlink.LinkSetUp(link), netlink.AddrAdd(link, own)); err != nil {
		return err
	}
	conn, err := net.Dial("ip4:icmp", gateway)
	if err != nil {
		return err
	}
	defer conn.Close()
	deadline := time.Now().Add(patience)
	for answered := 0; answered < pings; {
		// The first are lost while the link comes up.
		if err := pingOnce(conn); err == nil {
			answered++
		} else if time.Now().After(deadline) {
			return fmt.Errorf("after %d pings: %w", answered, err)
		}
	}
	return nil
}

func pingOnce(conn net.Conn) error {
	data := make([]byte, pingSize)
	rand.Read(data)
	request, err := (&icmp.Message{Type: ipv4.ICMPTypeEcho, Body: &icmp.Echo{Data: data}}).Marshal(nil)
	if err := errors.Join(err, conn.SetDeadline(time.Now().Add(time.Second))); err != nil {
		return err
	}
	if _, err := conn.Write(request); err != nil {
		return err
	}
	for answer := make([]byte, 2*pingSize); ; {
		n, err := conn.Read(answer)
		if err != nil || bytes.HasSuffix(answer[:n], data) {
			return err
		}
	}
}
