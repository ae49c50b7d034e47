package virtual

import (
	"encoding/xml"
	"maps"
	"net/http"
	"path"
	"slices"
)

const (
	managersPath = rootPath + "Managers"
	managerPath  = managersPath + "/1"
	importPath   = managerPath + "/Actions/Oem/EID_674_Manager.ImportSystemConfiguration"
	taskPath     = rootPath + "TaskService/Tasks/1"
	insertAction = "/Actions/VirtualMedia.InsertMedia"
	ejectAction  = "/Actions/VirtualMedia.EjectMedia"
)

// drive is the one virtual drive that takes a URL.
type drive struct {
	// image is empty while there is no CD.
	image string
	// These count down the answers that a trait still has to give.
	ejecting, importing int
}

// Medium returns the URL of the virtual CD, or "".
func (b *BMC) Medium() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.drive.image
}

func (b *BMC) mediaPath() string {
	if b.has(MediaUnderSystem) {
		return systemPath + "/VirtualMedia"
	}
	return managerPath + "/VirtualMedia"
}

func (b *BMC) addMedia(routes *http.ServeMux) {
	manager := object{"@odata.id": managerPath, "@odata.type": "#Manager.v1_5_0.Manager", "Id": "1", "Name": "Manager", "ManagerType": "BMC"}
	if !b.has(MediaUnderSystem) {
		manager["VirtualMedia"] = link(b.mediaPath())
	}
	if b.has(BootsByImport) {
		manager["Actions"] = object{"Oem": object{"#OemManager.ImportSystemConfiguration": object{"target": importPath}}}
		routes.HandleFunc("POST "+importPath, b.guard(b.importSettings))
		routes.HandleFunc("GET "+taskPath, b.guard(b.describeImport))
	}
	routes.HandleFunc("GET "+managersPath, b.guard(collection(managersPath, managerPath)))
	routes.HandleFunc("GET "+managerPath, b.guard(fixed(manager)))

	other, own := b.mediaPath()+"/1", b.mediaPath()+"/2"
	otherKind, ownKind := "USBStick", "CD"
	if b.has(FirstDriveRefuses) {
		otherKind, ownKind = "CD", "DVD"
	}
	routes.HandleFunc("GET "+b.mediaPath(), b.guard(collection(b.mediaPath(), other, own)))
	routes.HandleFunc("GET "+other, b.guard(fixed(b.describeDrive(other, otherKind, ""))))
	routes.HandleFunc("POST "+other+insertAction, b.guard(func(w http.ResponseWriter, _ *http.Request) {
		refuse(w, http.StatusMethodNotAllowed, "ActionNotSupported", "This drive takes no URL.")
	}))
	routes.HandleFunc("GET "+own, b.guard(func(w http.ResponseWriter, _ *http.Request) {
		b.mu.Lock()
		defer b.mu.Unlock()
		w.Header().Set("ETag", b.etag(own))
		if b.has(MediaByPatch) {
			w.Header().Set("Allow", "GET, PATCH")
		}
		answer(w, http.StatusOK, b.describeDrive(own, ownKind, b.drive.image))
	}))
	if b.has(MediaByPatch) {
		routes.HandleFunc("PATCH "+own, b.guard(b.patchDrive))
		return
	}
	routes.HandleFunc("POST "+own+insertAction, b.guard(b.insert))
	routes.HandleFunc("POST "+own+ejectAction, b.guard(b.eject))
}

func (b *BMC) describeDrive(at, kind, image string) object {
	described := object{
		"@odata.id": at, "@odata.type": "#VirtualMedia.v1_3_0.VirtualMedia", "Id": path.Base(at), "Name": "Virtual drive",
		"MediaTypes": []string{kind}, "Inserted": image != "", "WriteProtected": true, "Image": nil,
	}
	if image != "" {
		described["Image"] = image
	}
	if !b.has(MediaByPatch) {
		described["Actions"] = object{
			"#VirtualMedia.InsertMedia": object{"target": at + insertAction}, "#VirtualMedia.EjectMedia": object{"target": at + ejectAction},
		}
	}
	return described
}

func (b *BMC) insert(w http.ResponseWriter, r *http.Request) {
	var request object
	if !decode(w, r, &request) {
		return
	}
	given := slices.Collect(maps.Keys(request))
	for _, name := range []string{"TransferProtocolType", "TransferMethod", "UserName"} {
		if b.has(NeedsTransferType) && !slices.Contains(given, name) {
			refuse(w, http.StatusBadRequest, "ActionParameterMissing", "The action InsertMedia requires the parameter "+name+".")
			return
		}
	}
	image, _ := request["Image"].(string)
	switch {
	case b.has(OnlyImage) && (slices.Contains(given, "Inserted") || slices.Contains(given, "WriteProtected")):
		refuse(w, http.StatusBadRequest, "PropertyNotWritable", "Inserted and WriteProtected are read-only.")
	case b.delays(EjectLags, &b.drive.ejecting):
		refuse(w, http.StatusInternalServerError, "InternalError", "The request failed.")
	case b.Medium() != "":
		refuse(w, http.StatusBadRequest, "GeneralError", "The drive has a CD already.")
	default:
		b.mount(w, image)
	}
}

func (b *BMC) mount(w http.ResponseWriter, image string) {
	if err := b.checkImage(image); err != nil {
		refuse(w, http.StatusBadRequest, "ResourceMissingAtURI", "The image cannot be read: "+err.Error())
		return
	}
	b.setMedium(w, image)
}

func (b *BMC) setMedium(w http.ResponseWriter, image string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.drive.image = image; image == "" {
		b.drive.ejecting = delay
	}
	b.revision++
	w.WriteHeader(http.StatusNoContent)
}

func (b *BMC) eject(w http.ResponseWriter, r *http.Request) {
	if !b.has(EjectNeedsBody) || decode(w, r, &object{}) {
		b.setMedium(w, "")
	}
}

func (b *BMC) patchDrive(w http.ResponseWriter, r *http.Request) {
	var change struct {
		Image    string
		Inserted bool
	}
	if !decode(w, r, &change) {
		return
	}
	b.mu.Lock()
	etag := b.etag(r.URL.Path)
	b.mu.Unlock()
	switch {
	case r.Header.Get("If-Match") != etag:
		refuse(w, http.StatusPreconditionRequired, "PreconditionRequired", "Give this resource's ETag in If-Match.")
	case change.Inserted:
		b.mount(w, change.Image)
	default:
		b.setMedium(w, "")
	}
}

// importSettings takes only the two settings for one boot from the virtual CD.
func (b *BMC) importSettings(w http.ResponseWriter, r *http.Request) {
	var request struct {
		ShareParameters struct{ Target []string }
		ImportBuffer    string
	}
	if !decode(w, r, &request) {
		return
	}
	type attribute struct {
		Name  string `xml:",attr"`
		Value string `xml:",chardata"`
	}
	var settings struct {
		Component struct {
			FQDD      string `xml:",attr"`
			Attribute []attribute
		}
	}
	wanted := []attribute{{"ServerBoot.1#BootOnce", "Enabled"}, {"ServerBoot.1#FirstBootDevice", "VCD-DVD"}}
	err := xml.Unmarshal([]byte(request.ImportBuffer), &settings)
	if err != nil || settings.Component.FQDD != "1" || !slices.Equal(settings.Component.Attribute, wanted) || len(request.ShareParameters.Target) == 0 {
		refuse(w, http.StatusBadRequest, "ActionParameterNotSupported", "These settings cannot be imported.")
		return
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.drive.importing = delay
	w.Header().Set("Location", taskPath)
	w.WriteHeader(http.StatusAccepted)
}

// describeImport has the settings take effect only when their task is seen to end.
func (b *BMC) describeImport(w http.ResponseWriter, _ *http.Request) {
	if b.delays(BootsByImport, &b.drive.importing) {
		answer(w, http.StatusAccepted, object{"TaskState": "Running", "TaskStatus": "OK"})
		return
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.boot = boot{usbCD, once, b.firmware}
	answer(w, http.StatusOK, object{"TaskState": "Completed", "TaskStatus": "OK"})
}
