//go:build e2e

package crashtest

import "testing"

func TestAHundredKillsLoseNoStep(t *testing.T) { killAtRandom(t, 100) }
