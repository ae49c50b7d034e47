package lab

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"time"
)

const (
	// mediumFile is the machine's copy of its virtual CD, in its own folder.
	mediumFile = "cd.iso"
	// mediumPart is how much the BMC asks for at a time.
	mediumPart = 1 << 20
)

// Ports is for the machine's BMC.
func (v *vm) Ports() []string {
	ports := []string{v.MAC.String()}
	for i := range v.SpareNICs {
		ports = append(ports, SpareNIC(i).MAC.String())
	}
	return ports
}

// CheckImage is for the machine's BMC.
func (v *vm) CheckImage(url string) error {
	_, err := v.measureImage(url)
	return err
}

// fetchAsBMC sends a request from the BMC's own address.
func (v *vm) fetchAsBMC(method, url, part string) (*http.Response, error) {
	request, err := http.NewRequest(method, url, nil)
	if err != nil {
		return nil, err
	}
	if part != "" {
		request.Header.Set("Range", "bytes="+part)
	}
	client := http.Client{Timeout: time.Minute, Transport: &http.Transport{DialContext: v.bmcHost.dial, DisableKeepAlives: true}}
	return client.Do(request)
}

func (v *vm) measureImage(url string) (size int64, err error) {
	response, err := v.fetchAsBMC(http.MethodHead, url, "")
	if err != nil {
		return 0, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK || response.ContentLength <= 0 {
		return 0, fmt.Errorf("HEAD gets %s, with a length of %d", response.Status, response.ContentLength)
	}
	return response.ContentLength, nil
}

// copyMedium reads the virtual CD in parts, as a BMC does, since Debian's QEMU reads no URL by itself.
func (v *vm) copyMedium(url string) error {
	size, err := v.measureImage(url)
	if err != nil {
		return err
	}
	file, err := os.Create(v.dir.state(v.Name, mediumFile))
	if err != nil {
		return err
	}
	for offset := int64(0); offset < size && err == nil; offset += mediumPart {
		err = v.copyPart(file, url, fmt.Sprintf("%d-%d", offset, min(offset+mediumPart, size)-1))
	}
	return errors.Join(err, file.Close())
}

func (v *vm) copyPart(file io.Writer, url, part string) error {
	response, err := v.fetchAsBMC(http.MethodGet, url, part)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusPartialContent {
		return fmt.Errorf("a request for the bytes %s gets %s", part, response.Status)
	}
	_, err = io.Copy(file, response.Body)
	return err
}

// mediumArgs attach the virtual CD by USB, as BMCs do, and boot it first.
func mediumArgs(dir folder, m Machine) []string {
	return []string{
		"-drive", "if=none,id=cd,media=cdrom,format=raw,readonly=on,file=" + escape(dir.state(m.Name, mediumFile)),
		"-device", "qemu-xhci,id=bmc-usb", "-device", "usb-storage,bus=bmc-usb.0,drive=cd,bootindex=0",
	}
}
