// Package virtual is a BMC for a virtual machine. It serves the part of Redfish
// that logs in, switches power, overrides the boot order, mounts a CD and lists the machine's ports.
package virtual

import (
	"crypto/rand"
	"crypto/subtle"
	"encoding/json"
	"net/http"
	"slices"
	"sync"
)

const (
	rootPath     = "/redfish/v1/"
	systemsPath  = rootPath + "Systems"
	systemPath   = systemsPath + "/1"
	settingsPath = systemPath + "/Settings"
	portsPath    = systemPath + "/EthernetInterfaces"
	boardPath    = systemsPath + "/GPU_Board"
	resetPath    = systemPath + "/Actions/ComputerSystem.Reset"
	sessionsPath = rootPath + "SessionService/Sessions"
	tokenHeader  = "X-Auth-Token"
	maxRequest   = 4096
	// maxSessions is small, as in a real BMC. A further login ends the oldest.
	maxSessions = 8
)

// Machine is what a BMC is wired to.
type Machine interface {
	IsOn() bool
	// PowerOn does nothing to a machine that is on.
	PowerOn() error
	PowerOff()
	// PressButton asks the operating system to shut down.
	PressButton()
}

// Networked is a Machine whose BMC can also list its ports, and mount a CD.
type Networked interface {
	Machine
	// Ports returns the MAC of each network port.
	Ports() []string
	// CheckImage tells whether the BMC's network reaches an image at that URL, which it can read in parts.
	CheckImage(url string) error
}

// BMC is an http.Handler.
type BMC struct {
	http.Handler
	machine Machine
	// checkImage is nil unless the machine is Networked.
	checkImage         func(url string) error
	username, password string
	traits             []Trait
	// firmware is the only mode in which the machine can boot.
	firmware string

	mu       sync.Mutex
	sessions []session
	boot     boot
	// revision counts the changes of boot, for its ETag.
	revision int
	drive    drive
	// settingMode is set while the next boot is to be spent on setting the mode.
	settingMode bool
	// These count down the answers that a trait still has to give.
	notYet, noSession, stalePower int
}

type session struct{ id, token string }

// object is a JSON object.
type object map[string]any

func link(path string) object { return object{"@odata.id": path} }

// New returns the BMC of a machine whose firmware is UEFI, or else a BIOS.
func New(machine Machine, uefi bool, username, password string, traits ...Trait) *BMC {
	routes := http.NewServeMux()
	b := &BMC{
		Handler: http.MaxBytesHandler(routes, maxRequest), machine: machine, username: username, password: password,
		traits: traits, firmware: legacy, noSession: delay,
	}
	if uefi {
		b.firmware = "UEFI"
	}
	b.boot = boot{Target: noTarget, Enabled: disabled, Mode: b.firmware}
	systems := []string{systemPath}
	if b.has(GPUBoard) {
		systems = slices.Insert(systems, 0, boardPath)
		board := object{"@odata.id": boardPath, "Id": "GPU_Board", "PowerState": "On"}
		routes.HandleFunc("GET "+boardPath, b.guard(fixed(board)))
	}
	if b.has(BootInSettings) {
		routes.HandleFunc("GET "+settingsPath, b.guard(b.describeSettings))
		routes.HandleFunc("PATCH "+settingsPath, b.guard(b.setOverride))
	}
	root := fixed(object{
		"@odata.id": rootPath, "@odata.type": "#ServiceRoot.v1_5_0.ServiceRoot", "Id": "RootService", "Name": "Virtual BMC",
		"RedfishVersion": "1.6.0", "Systems": link(systemsPath), "Managers": link(managersPath), "Links": object{"Sessions": link(sessionsPath)},
	})
	routes.HandleFunc("GET /redfish", fixed(object{"v1": rootPath}))
	routes.HandleFunc("GET /redfish/v1", root)
	routes.HandleFunc("GET "+rootPath+"{$}", root)
	routes.HandleFunc("POST "+sessionsPath, b.logIn)
	routes.HandleFunc("DELETE "+sessionsPath+"/{id}", b.guard(b.logOut))
	routes.HandleFunc("GET "+systemsPath, b.guard(collection(systemsPath, systems...)))
	routes.HandleFunc("GET "+systemPath, b.guard(b.describe))
	routes.HandleFunc("PATCH "+systemPath, b.guard(b.setOverride))
	routes.HandleFunc("POST "+resetPath, b.guard(b.reset))
	if networked, is := machine.(Networked); is {
		b.checkImage = networked.CheckImage
		b.addPorts(routes, networked.Ports())
		b.addMedia(routes)
	}
	return b
}

func (b *BMC) knows(username, password string) bool {
	return username == b.username && subtle.ConstantTimeCompare([]byte(password), []byte(b.password)) == 1
}

func (b *BMC) guard(next http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		b.mu.Lock()
		inSession := slices.ContainsFunc(b.sessions, func(s session) bool { return s.token == r.Header.Get(tokenHeader) })
		b.mu.Unlock()
		if username, password, ok := r.BasicAuth(); inSession || ok && b.knows(username, password) {
			next(w, r)
			return
		}
		w.Header().Set("WWW-Authenticate", `Basic realm="BMC"`)
		refuse(w, http.StatusUnauthorized, "NoValidSession", "Log in first.")
	}
}

func (b *BMC) logIn(w http.ResponseWriter, r *http.Request) {
	var login struct{ UserName, Password string }
	if !decode(w, r, &login) {
		return
	}
	if b.refusesLogin(w) {
		return
	}
	if !b.knows(login.UserName, login.Password) {
		refuse(w, http.StatusUnauthorized, "ResourceAtUriUnauthorized", "The user name or the password is wrong.")
		return
	}
	s := session{id: rand.Text(), token: rand.Text()}
	b.mu.Lock()
	b.sessions = append(b.sessions[max(0, len(b.sessions)+1-maxSessions):], s)
	b.mu.Unlock()
	w.Header().Set(tokenHeader, s.token)
	w.Header().Set("Location", sessionsPath+"/"+s.id)
	answer(w, http.StatusCreated, object{"@odata.id": sessionsPath + "/" + s.id, "Id": s.id, "Name": "Session", "UserName": b.username})
}

func (b *BMC) logOut(w http.ResponseWriter, r *http.Request) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.sessions = slices.DeleteFunc(b.sessions, func(s session) bool { return s.id == r.PathValue("id") })
	w.WriteHeader(http.StatusNoContent)
}

func decode(w http.ResponseWriter, r *http.Request, into any) bool {
	err := json.NewDecoder(r.Body).Decode(into)
	if err != nil {
		refuse(w, http.StatusBadRequest, "MalformedJSON", "The request is not the JSON that this resource takes.")
	}
	return err == nil
}

func fixed(body object) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { answer(w, http.StatusOK, body) }
}

func collection(path string, members ...string) http.HandlerFunc {
	links := make([]object, len(members))
	for i, member := range members {
		links[i] = link(member)
	}
	return fixed(object{"@odata.id": path, "Name": "Collection", "Members@odata.count": len(links), "Members": links})
}

func refuse(w http.ResponseWriter, status int, code, message string) {
	refuseAs(w, status, "Base.1.0."+code, message)
}

// refuseAs puts the reason among the details, under a general error, as vendors do.
func refuseAs(w http.ResponseWriter, status int, id, message string) {
	answer(w, status, object{"error": object{
		"code":                  "Base.1.0.GeneralError",
		"message":               "See ExtendedInfo.",
		"@Message.ExtendedInfo": []object{{"MessageId": id, "Message": message}},
	}})
}

func answer(w http.ResponseWriter, status int, body object) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("OData-Version", "4.0")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // It fails only if the client has gone.
}
