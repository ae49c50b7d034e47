//go:build e2e

package consenttest

import "testing"

func TestHundredsOfRandomOrdersLoseNothingWithoutConsent(t *testing.T) { playOrders(t, 200, 8) }
