package sitetest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"regexp"

	"github.com/u-root/u-root/pkg/cpio"

	"github.com/ingot/ingot/internal/installer/bootargs"
	"github.com/ingot/ingot/ipxe"
)

var nonceURL = regexp.MustCompile(`http://\S+/nonce`)

// NIC stands in for iPXE on one network interface.
type NIC struct {
	MAC     net.HardwareAddr
	Address netip.Addr
}

// Boot is what a netboot hands to the agent.
type Boot struct {
	Script string
	Params bootargs.Params
	Nonce  string
}

// Fetch returns the body of a URL.
func (n NIC) Fetch(ctx context.Context, url string) ([]byte, error) {
	dialer := &net.Dialer{LocalAddr: &net.TCPAddr{IP: n.Address.AsSlice()}}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return nil, err
	}
	response, err := (&http.Transport{DialContext: dialer.DialContext, DisableKeepAlives: true}).RoundTrip(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%s: %s", url, response.Status)
	}
	return io.ReadAll(response.Body)
}

// Netboot tries once. It fails unless the ingot at admin offers this NIC a script that starts HookOS.
func (n NIC) Netboot(ctx context.Context, admin string) (boot Boot, err error) {
	script, err := n.Fetch(ctx, "http://"+admin+":7171/ipxe/script/"+ipxe.LoaderPath(n.MAC, "auto.ipxe"))
	if err != nil {
		return boot, err
	}
	boot.Script = string(script)
	initrd, err := n.Fetch(ctx, nonceURL.FindString(boot.Script))
	if err != nil {
		return boot, err
	}
	file, err := cpio.Newc.Reader(bytes.NewReader(initrd)).ReadRecord()
	if err != nil {
		return boot, err
	}
	nonce, readErr := io.ReadAll(io.NewSectionReader(file, 0, int64(file.FileSize)))
	boot.Nonce = string(nonce)
	boot.Params, err = bootargs.Parse(boot.Script)
	return boot, errors.Join(readErr, err)
}
