package virtual

import (
	"net/http"
	"slices"
)

// Trait is a way in which some vendor's BMC makes work for its clients.
type Trait string

// The traits.
const (
	// GPUBoard lists a second System, which cannot be reset.
	GPUBoard Trait = "gpu-board"
	// OperatingSystemLink gives the System the link of that name, which newer schemas have.
	OperatingSystemLink Trait = "operating-system-link"
	// BootInSettings takes and shows an override only in the System's settings object.
	BootInSettings Trait = "boot-in-settings"
	// NeedsETag takes an override only with the ETag of the resource that it is written to.
	NeedsETag Trait = "needs-etag"
	// ModeCostsABoot spends the next boot, and with it the override, on setting any mode that is named.
	ModeCostsABoot Trait = "mode-costs-a-boot"
	// ForgetsMode takes an override without a mode for a legacy one.
	ForgetsMode Trait = "forgets-mode"
	// NeedsMode refuses an override without a mode.
	NeedsMode Trait = "needs-mode"
	// NotYet409 answers the first changes after a power change with 409.
	NotYet409 Trait = "not-yet-409"
	// NotYet400 answers them with 400.
	NotYet400 Trait = "not-yet-400"
	// SlowPower reports the power as changing for a while.
	SlowPower Trait = "slow-power"
	// SessionsTaken answers the first logins with 503.
	SessionsTaken Trait = "sessions-taken"
	// RSAKeyExchange offers only TLS 1.2, and only with RSA key exchange.
	RSAKeyExchange Trait = "rsa-key-exchange"
	// MediaUnderSystem has the virtual drives under the System, and not under its manager.
	MediaUnderSystem Trait = "media-under-system"
	// MediaByPatch gives the drives no actions, and takes a change of their properties with their ETag.
	MediaByPatch Trait = "media-by-patch"
	// OnlyImage refuses an insertion that has Inserted or WriteProtected.
	OnlyImage Trait = "only-image"
	// NeedsTransferType refuses an insertion until it has the transfer's protocol, its method and a login, and names one at a time.
	NeedsTransferType Trait = "needs-transfer-type"
	// EjectNeedsBody refuses an eject that has no body.
	EjectNeedsBody Trait = "eject-needs-body"
	// EjectLags answers the first insertions after an eject with 500.
	EjectLags Trait = "eject-lags"
	// FirstDriveRefuses has a drive that takes no URL before the one that does, which is only a DVD drive.
	FirstDriveRefuses Trait = "first-drive-refuses"
	// BootsUsbCd boots the virtual CD only as the target UsbCd.
	BootsUsbCd Trait = "boots-usb-cd"
	// BootsByImport boots it only after Dell's ImportSystemConfiguration.
	BootsByImport Trait = "boots-by-import"
	// NoLicence answers each login with 403, which leaves a client only another protocol.
	NoLicence Trait = "no-licence"
)

// delay is how many answers a passing trait lasts. It is no time, so that a busy host changes no outcome.
const delay = 3

func (b *BMC) has(trait Trait) bool { return slices.Contains(b.traits, trait) }

// delays reports whether the BMC has the trait with answers left to give, and counts this one.
func (b *BMC) delays(trait Trait, left *int) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if !b.has(trait) || *left == 0 {
		return false
	}
	*left--
	return true
}

func (b *BMC) notePowerChange() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.notYet, b.stalePower = delay, delay
}

// putsOff reports whether it has answered a change with "not yet".
func (b *BMC) putsOff(w http.ResponseWriter) bool {
	switch {
	case b.delays(NotYet409, &b.notYet):
		refuse(w, http.StatusConflict, "GeneralError", "The request conflicts with another.")
	case b.delays(NotYet400, &b.notYet):
		refuseAs(w, http.StatusBadRequest, "iLO.2.15.InvalidOperationForSystemState", "")
	default:
		return false
	}
	return true
}

// refusesLogin reports whether it has answered a login without looking at the password.
func (b *BMC) refusesLogin(w http.ResponseWriter) bool {
	switch {
	case b.has(NoLicence):
		refuse(w, http.StatusForbidden, "OemLicenseNotPassed", "Redfish needs a key that is not installed.")
	case b.delays(SessionsTaken, &b.noSession):
		refuseAs(w, http.StatusServiceUnavailable, "IDRAC.2.8.RAC0218", "All sessions are taken.")
	default:
		return false
	}
	return true
}
