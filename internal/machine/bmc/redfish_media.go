package bmc

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/ingot/ingot/internal/base/redact"
)

const stickFix = "empty the row's bmc_ cells, and start the machine from a stick that `ingot generate iso` has written"

// slot is one of a BMC's virtual drives.
type slot struct {
	path       string
	ETag       string `json:"@odata.etag"`
	MediaTypes []string
	Image      string
	Inserted   bool
	Actions    struct {
		Insert action `json:"#VirtualMedia.InsertMedia"`
		Eject  action `json:"#VirtualMedia.EjectMedia"`
	}
}

type action struct {
	Target string `json:"target"`
}

// insertion has only what the BMC has asked for, since some refuse what others need.
type insertion struct {
	Image                string
	TransferProtocolType string `json:",omitempty"`
	TransferMethod       string `json:",omitempty"`
	UserName             string `json:",omitempty"`
	Password             string `json:",omitempty"`
}

var (
	namesProtocol = regexp.MustCompile(`TransferProtocolType`)
	namesMethod   = regexp.MustCompile(`TransferMethod`)
	namesLogin    = regexp.MustCompile(`UserName|Password`)
)

// widened returns the insertion with the parameters that a refusal names.
func (i insertion) widened(err error) insertion {
	answer, refused := errors.AsType[*refusal](err)
	if !refused {
		return i
	}
	if address, err := url.Parse(i.Image); err == nil && answer.says(namesProtocol) {
		i.TransferProtocolType = strings.ToUpper(address.Scheme)
	}
	if answer.says(namesMethod) {
		i.TransferMethod = "Stream"
	}
	if answer.says(namesLogin) {
		// The image's server asks for none.
		i.UserName, i.Password = "none", "none"
	}
	return i
}

// changeMedium inserts the image at a URL as the machine's CD, or ejects that if the URL is empty.
func (b BMC) changeMedium(ctx context.Context, image string) (outcome string, err error) {
	err = b.tryRedfish(ctx, "mount an ISO", stickFix, func(ctx context.Context, s *redfishSession) error {
		slots, err := s.discSlots(ctx)
		if err != nil {
			return err
		}
		// With two discs in, there is no telling which the machine boots.
		for _, held := range slots {
			if err := s.eject(ctx, held); err != nil {
				return err
			}
		}
		if image == "" {
			return nil
		}
		return s.insertInAny(ctx, slots, image)
	})
	if image == "" {
		return "its BMC has no virtual CD in", err
	}
	return "its BMC has mounted " + redact.URL(image), err
}

// discSlots looks under the System, and only then under its managers, where a newer BMC shows the same drives again.
func (s *redfishSession) discSlots(ctx context.Context) ([]slot, error) {
	slots, err := s.discSlotsIn(ctx, s.system.VirtualMedia)
	for _, member := range s.system.Links.ManagedBy {
		if err != nil || len(slots) > 0 {
			break
		}
		var manager struct{ VirtualMedia link }
		if _, err = s.get(ctx, member.Path, &manager); err == nil {
			slots, err = s.discSlotsIn(ctx, manager.VirtualMedia)
		}
	}
	if err == nil && len(slots) == 0 {
		return nil, s.bmc.fail(Unsupported, "has no virtual CD drive", "enable virtual media in it, which may take a licence, or "+stickFix)
	}
	return slots, s.explainMedia(err)
}

func (s *redfishSession) discSlotsIn(ctx context.Context, collection link) (slots []slot, err error) {
	members, err := s.list(ctx, collection.Path)
	if hasStatus(err, http.StatusNotFound) {
		return nil, nil
	}
	for _, member := range members {
		found, err := s.readSlot(ctx, member.Path)
		if err != nil {
			return nil, err
		}
		if slices.Contains(found.MediaTypes, "CD") || slices.Contains(found.MediaTypes, "DVD") {
			slots = append(slots, found)
		}
	}
	return slots, err
}

func (s *redfishSession) readSlot(ctx context.Context, path string) (slot, error) {
	read := slot{path: path}
	etag, err := s.get(ctx, path, &read)
	read.ETag = cmp.Or(etag, read.ETag)
	return read, err
}

// explainMedia keeps the BMC's own words about a licence, which here IPMI cannot stand in for.
func (s *redfishSession) explainMedia(err error) error {
	if answer, refused := errors.AsType[*refusal](err); refused && answer.lacksLicence() {
		return s.bmc.fail(Unsupported, fmt.Sprintf("lacks a licence for virtual media (%s)", s.bmc.quote(answer.Error())), "install that, or "+stickFix)
	}
	return s.explain(err)
}

func (s *redfishSession) eject(ctx context.Context, held slot) (err error) {
	switch target := held.Actions.Eject.Target; {
	case !held.Inserted:
		return nil
	case target != "":
		// An iLO refuses the request without a body.
		_, _, err = s.send(ctx, http.MethodPost, target, struct{}{}, "")
	default:
		err = s.patch(ctx, held.path, struct {
			Image    *string
			Inserted bool
		}{}, held.ETag)
	}
	if err != nil {
		return s.explainMedia(err)
	}
	return s.confirmSlot(ctx, held.path, false)
}

// insertInAny goes on to the next drive after one that does not take a URL, as a BMC has for its own web page.
func (s *redfishSession) insertInAny(ctx context.Context, slots []slot, image string) (failure error) {
	for _, empty := range slots {
		err := s.insert(ctx, empty.path, image)
		if err == nil {
			return s.confirmSlot(ctx, empty.path, true)
		}
		explained := s.explainMedia(err)
		answer, refused := errors.AsType[*refusal](err)
		switch {
		case reasonOf(explained) != RequestRefused:
			return explained
		case refused && answer.status >= http.StatusInternalServerError:
			// An iDRAC answers so until its last eject is over.
			return s.bmc.busy(s.way, answer.Error())
		}
		failure = cmp.Or(failure, s.bmc.fail(RequestRefused, fmt.Sprintf("does not mount %s (%s)", redact.URL(image), s.bmc.quote(err.Error())),
			"check that the BMC's own network reaches that address and port, or "+stickFix))
	}
	return failure
}

func (s *redfishSession) insert(ctx context.Context, path, image string) error {
	// An eject may have changed its ETag and its actions.
	empty, err := s.readSlot(ctx, path)
	if err != nil {
		return err
	}
	if empty.Actions.Insert.Target == "" {
		return s.patch(ctx, path, struct {
			Image                    string
			Inserted, WriteProtected bool
		}{image, true, true}, empty.ETag)
	}
	for request := (insertion{Image: image}); ; request = request.widened(err) {
		if _, _, err = s.send(ctx, http.MethodPost, empty.Actions.Insert.Target, request, ""); request.widened(err) == request {
			return err
		}
	}
}

func (s *redfishSession) confirmSlot(ctx context.Context, path string, inserted bool) error {
	done, err := s.bmc.readBack(ctx, s.bmc.patience.medium, func() (bool, error) {
		now, err := s.readSlot(ctx, path)
		return err == nil && now.Inserted == inserted, s.explainMedia(err)
	})
	if err == nil && !done {
		return s.bmc.fail(RequestIgnored, "accepted a change of its virtual CD, but has not made it",
			"check that the BMC's own network reaches this host on TCP 7171, then "+restartFix)
	}
	return err
}
