package bmc

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/ingot/ingot/internal/base/conflict"
)

// The keys of a pin's Secret. The address is for whoever reads it.
const (
	pinKey     = "pin"
	addressKey = "address"
)

// pinSecrets keeps a Secret for each address, in the namespace of the logins. Nothing
// owns it, so that it outlives a Machine that is deleted and made again.
type pinSecrets struct {
	store     client.Reader
	namespace string
}

func (s pinSecrets) key(address string) client.ObjectKey {
	name := fmt.Sprintf("bmc-certificate-%.10x", sha256.Sum256([]byte(address)))
	return client.ObjectKey{Namespace: s.namespace, Name: name}
}

// read returns an empty Secret and pin if there is none.
func (s pinSecrets) read(ctx context.Context, address string) (*corev1.Secret, pin, error) {
	secret, held := &corev1.Secret{}, pin{}
	err := s.store.Get(ctx, s.key(address), secret)
	if err == nil {
		err = json.Unmarshal(secret.Data[pinKey], &held)
	}
	if client.IgnoreNotFound(err) != nil {
		return nil, pin{}, fmt.Errorf("reading the certificate of %s from the Secret %s: %w", address, s.key(address), err)
	}
	return secret, held, nil
}

func (s pinSecrets) offer(ctx context.Context, address string, offered pin) (held pin, err error) {
	err = conflict.Retry(retry.DefaultBackoff, func() (err error) {
		var secret *corev1.Secret
		if secret, held, err = s.read(ctx, address); err != nil || !offered.beats(held) {
			return err
		}
		held = offered
		return s.write(ctx, secret, address, offered)
	})
	return held, err
}

// write fails with a conflict if the Secret has changed since it was read.
func (s pinSecrets) write(ctx context.Context, secret *corev1.Secret, address string, p pin) error {
	writer, ok := s.store.(client.Writer)
	if !ok {
		return errors.New("the BMC's certificate cannot be recorded in a store that is open only for reading")
	}
	text, err := json.Marshal(p)
	if err != nil {
		return err
	}
	before, key := secret.DeepCopy(), s.key(address)
	secret.Namespace, secret.Name = key.Namespace, key.Name
	secret.Data = map[string][]byte{pinKey: text, addressKey: []byte(address)}
	if before.ResourceVersion == "" {
		err = writer.Create(ctx, secret)
	} else {
		err = writer.Patch(ctx, secret, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{}))
	}
	if apierrors.IsAlreadyExists(err) {
		err = apierrors.NewConflict(corev1.Resource("secrets"), key.Name, err)
	}
	if err != nil {
		return fmt.Errorf("recording the certificate of %s in the Secret %s: %w", address, key, err)
	}
	return nil
}
