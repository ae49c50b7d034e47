package consenttest

import (
	"fmt"
	"math/rand/v2"
	"os"
	"strconv"
	"strings"
	"testing"
)

// These variables set the first order's seed, and how many orders are played. Each later order has the next seed.
const (
	seedVariable  = "INGOT_ORDERS_SEED"
	countVariable = "INGOT_ORDERS"
)

func TestAFewRandomOrdersLoseNothingWithoutConsent(t *testing.T) { playOrders(t, 3, 5) }

func numberIn(t *testing.T, variable string, fallback uint64) uint64 {
	text := os.Getenv(variable)
	if text == "" {
		return fallback
	}
	number, err := strconv.ParseUint(text, 10, 64)
	if err != nil {
		t.Fatalf("%s: %v", variable, err)
	}
	return number
}

func playOrders(t *testing.T, orders uint64, length int) {
	t.Parallel()
	first := numberIn(t, seedVariable, 1)
	for i := range numberIn(t, countVariable, orders) {
		t.Run(fmt.Sprint("seed ", first+i), func(t *testing.T) { playOrder(t, first+i, length) })
	}
}

// playOrder starts from a cluster with one worker, and a copy of its state.
// The seed fixes the steps, though not where Ingot is when one is interrupted.
func playOrder(t *testing.T, seed uint64, length int) {
	p := newPlay(newSite(t, 4))
	defer func() {
		test, _, _ := strings.Cut(t.Name(), "/")
		t.Logf("the order, which %s=%d %s=1 go test -run %s plays again:\n%s", seedVariable, seed, countVariable, test, &p.story)
	}()
	p.begin()
	random := rand.New(rand.NewPCG(seed, uint64(length)))
	for played := 0; played < length; {
		if p.step(random) {
			played++
		}
		p.judge()
	}
	p.tempt(p.machines...)
	p.judge()
}

// step plays one step. It tells whether that ran Ingot, since one that only moves files can lose nothing by itself.
func (p *play) step(random *rand.Rand) (ran bool) {
	kind, m := random.IntN(24), p.machines[random.IntN(p.rows)]
	flags, end := drawFlags(random, m), drawEnding(random)
	switch kind {
	case 0, 1, 2:
		p.workers = min(p.workers+1, len(p.machines)-1)
		p.command("upgrade", nil, flags, end)
	case 3, 4:
		p.workers = max(p.workers-1, 0)
		p.command("upgrade", nil, flags, end)
	case 5, 6:
		p.user += "x"
		p.command("upgrade", nil, flags, end)
	case 7:
		p.command("upgrade", nil, flags, end)
	case 8, 9:
		p.command("create", nil, flags, end)
	case 10:
		p.command("delete", nil, flags.withoutReimage(), end)
	case 11:
		p.command("delete --wipe", nil, flags.withoutReimage(), end)
	case 12:
		p.command("wipe", m, flags, end)
	case 13:
		// Only a machine that has left can be wiped, and the last by name leaves first.
		p.workers = max(p.workers-1, 0)
		p.command("upgrade", nil, answers{yes: true, typed: true}, ending{})
		p.command("wipe", p.machines[p.workers+1], flags, end)
	case 14, 15:
		p.applyWorkflow(m)
		p.endServing(end)
	case 16:
		p.applyHardware(m)
		p.tempt(m)
		p.endServing(end)
	case 17:
		p.applyExport()
		p.endServing(end)
	case 18:
		p.loseState()
		p.applyExport()
		p.endServing(end)
	case 19:
		p.moveFolder()
		return false
	case 20:
		p.takeCopies()
		return false
	default:
		p.putCopyBack()
		return false
	}
	return true
}

// answers are the ways in which a user consents.
type answers struct {
	yes, bareReimage bool
	// typed gives the yes at the prompt.
	typed bool
	// reimage names one machine, if any.
	reimage string
}

func drawFlags(random *rand.Rand, m *machine) answers {
	drawn := answers{yes: random.IntN(5) < 3, typed: random.IntN(3) == 0}
	switch random.IntN(8) {
	case 0:
		drawn.bareReimage = true
	case 1:
		drawn.reimage = m.name
	}
	return drawn
}

func (a answers) withoutReimage() answers { return answers{yes: a.yes, typed: a.typed} }

func (a answers) flags() (flags []string) {
	if a.yes && !a.typed {
		flags = append(flags, "--yes")
	}
	if a.bareReimage {
		flags = append(flags, "--reimage")
	}
	if a.reimage != "" {
		flags = append(flags, "--reimage="+a.reimage)
	}
	return flags
}

// ending interrupts a command once it has printed so many lines. With no signal, the command runs to its end.
type ending struct {
	signal os.Signal
	lines  int
}

func drawEnding(random *rand.Rand) ending {
	signals := []os.Signal{nil, nil, nil, os.Interrupt, os.Kill}
	return ending{signals[random.IntN(len(signals))], 6 + random.IntN(16)}
}
