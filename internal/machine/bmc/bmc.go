// Package bmc switches machines on and off, chooses what they boot and reads their consoles, through
// their BMCs. It speaks Redfish and IPMI, and believes a change only once it has
// read it back. It also holds the controllers of Machine, Job and Task.
package bmc

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	bmcv1 "github.com/ingot/ingot/api/bmc/v1alpha1"
	"github.com/ingot/ingot/hardware"
	"github.com/ingot/ingot/internal/base/shell"
)

// BMC is a BMC's address with its login. It holds no connection.
type BMC struct {
	connection bmcv1.Connection
	username   string
	password   hardware.Password
	patience   patience
	// pin is as it was when the BMC was looked up, and pins is where it is kept.
	pin  pin
	pins pinKeeper
	// trustArguments lead `ingot power trust` to this BMC. They are empty for a Task that no Job made.
	trustArguments string
}

// session is one login, in one protocol. Its errors are of the type *Error.
type session interface {
	power(context.Context) (bmcv1.PowerState, error)
	// requestPower takes on, off, soft and reset.
	requestPower(context.Context, bmcv1.PowerAction) error
	// setOverride returns what the BMC holds afterwards.
	setOverride(context.Context, bmcv1.BootDeviceConfig) (override, error)
	close(context.Context)
}

// OfRow returns the BMC of a row of hardware.csv.
func OfRow(machine hardware.Machine) (BMC, error) {
	object, secret := machine.BMCObjects()
	if object == nil {
		return BMC{}, fmt.Errorf("%s has no BMC: use its power button, or fill in bmc_ip, bmc_username and bmc_password in its row of hardware.csv", machine.Hostname)
	}
	b, file := withLogin(object.Spec.Connection, secret), PinFileBeside(machine.BMC.File)
	pins, err := file.read()
	b.pin, b.pins = pins[b.pinAddress()], file
	b.trustArguments = machine.Hostname + " -z " + shell.Word(machine.BMC.File)
	return b, err
}

// OfMachine returns the BMC that a stored Machine describes. A first contact
// needs a store that is a client.Writer too.
func OfMachine(ctx context.Context, store client.Reader, machine *bmcv1.Machine) (BMC, error) {
	b, _, err := loadMachine(ctx, store, machine)
	return b, err
}

func loadMachine(ctx context.Context, store client.Reader, machine *bmcv1.Machine) (BMC, string, error) {
	b, version, err := load(ctx, store, machine.Spec.Connection, machine.Namespace)
	b.trustArguments = nameOf(client.ObjectKeyFromObject(machine))
	return b, version, err
}

// load also returns the version of the Secret with the login.
func load(ctx context.Context, store client.Reader, connection bmcv1.Connection, namespace string) (BMC, string, error) {
	b := BMC{connection: connection}
	if err := b.checkOptions(); err != nil {
		return b, "", err
	}
	key, secret := secretKey(connection, namespace), &corev1.Secret{}
	const fix = "have authSecretRef name a Secret with the keys username and password"
	if key.Name == "" {
		return b, "", b.fail(NoLogin, "has no login", fix)
	}
	err := store.Get(ctx, key, secret)
	if apierrors.IsNotFound(err) {
		err = b.fail(NoLogin, fmt.Sprintf("has no login, since the Secret %s does not exist", key), fix)
	}
	b = withLogin(connection, secret)
	pins := pinSecrets{store, key.Namespace}
	b.pins = pins
	if err == nil && b.pinAddress() != "" {
		_, b.pin, err = pins.read(ctx, b.pinAddress())
	}
	return b, secret.ResourceVersion, err
}

// nameOf returns the name by which `ingot power` finds a Machine: the hostname of its row, or else NAMESPACE/NAME.
func nameOf(machine client.ObjectKey) string {
	hostname := strings.TrimPrefix(machine.Name, "bmc-")
	ofRow, _ := hardware.Machine{Hostname: hostname, BMC: &hardware.BMC{}}.BMCObjects()
	if client.ObjectKeyFromObject(ofRow) == machine {
		return hostname
	}
	return machine.String()
}

func secretKey(connection bmcv1.Connection, namespace string) client.ObjectKey {
	if connection.AuthSecretRef.Namespace != "" {
		namespace = connection.AuthSecretRef.Namespace
	}
	return client.ObjectKey{Namespace: namespace, Name: connection.AuthSecretRef.Name}
}

func withLogin(connection bmcv1.Connection, secret *corev1.Secret) BMC {
	return BMC{
		connection: connection, patience: usualPatience,
		username: string(secret.Data[corev1.BasicAuthUsernameKey]),
		password: hardware.NewPassword(string(secret.Data[corev1.BasicAuthPasswordKey])),
	}
}

// Host returns the BMC's address or name.
func (b BMC) Host() string {
	host := strings.TrimPrefix(strings.TrimPrefix(b.connection.Host, "https://"), "http://")
	return strings.Trim(host, "[]/")
}

// try does work in one protocol after the other, until it succeeds. Of several
// failures it returns the one that tells most. Each try has a login of its own, and starts work
// anew, which therefore finds out if a request that was put off has been carried out after all.
func (b BMC) try(ctx context.Context, work func(context.Context, session) error) error {
	return b.tryIn(ctx, b.protocols(), work)
}

// tryRedfish is try for what IPMI cannot do. purpose completes "so it cannot", and fix says how to do without.
func (b BMC) tryRedfish(ctx context.Context, purpose, fix string, work func(context.Context, *redfishSession) error) error {
	if !b.tries(byRedfish) {
		return b.fail(Unsupported, "is given only for IPMI, so it cannot "+purpose, "give its address for Redfish in bmc_ip, or "+fix)
	}
	return b.tryIn(ctx, []protocol{byRedfish}, func(ctx context.Context, s session) error { return work(ctx, s.(*redfishSession)) })
}

func (b BMC) tryIn(ctx context.Context, protocols []protocol, work func(context.Context, session) error) error {
	if err := b.checkLogin(); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, actionLimit)
	defer cancel()
	var failures []*Error
	for i, p := range protocols {
		err := b.whileBusy(ctx, func() error {
			s, err := b.open(ctx, p, i == 0)
			if err != nil {
				return err
			}
			defer b.logOut(ctx, s)
			return work(ctx, s)
		})
		var failure *Error
		if err != nil && ctx.Err() != nil {
			return fmt.Errorf("asking the BMC at %s: %w", b.Host(), context.Cause(ctx))
		} else if !errors.As(err, &failure) {
			return err
		}
		if failure.Reason.isFinal() {
			return failure
		}
		if !slices.ContainsFunc(failures, func(e *Error) bool { return *e == *failure }) {
			failures = append(failures, failure)
		}
	}
	if i := slices.IndexFunc(failures, func(e *Error) bool { return e.Reason != Unreachable }); i >= 0 {
		return failures[i]
	}
	for _, later := range failures[1:] {
		failures[0].Problem += ", nor" + strings.TrimPrefix(later.Problem, cannotBeReached)
	}
	return failures[0]
}

func (b BMC) checkLogin() error {
	if b.username == "" || b.password.Reveal() == "" {
		return b.fail(NoLogin, "has no login", "fill in bmc_username and bmc_password")
	}
	return nil
}

// logOut goes on after ctx has ended, since a BMC has room for few sessions.
func (b BMC) logOut(ctx context.Context, s session) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), b.patience.answer)
	defer cancel()
	s.close(ctx)
}
