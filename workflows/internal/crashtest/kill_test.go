package crashtest

import (
	"flag"
	"math/rand/v2"
	"testing"
	"time"
)

var seed = flag.Uint64("seed", 1, "chooses the points at which ingot is killed")

func TestEightKillsLoseNoStep(t *testing.T) { killAtRandom(t, 8) }

func killAtRandom(t *testing.T, kills int) {
	s, random := newSite(t, 6), rand.New(rand.NewPCG(*seed, uint64(kills)))
	// A start on a folder of its own shows how long one takes here.
	begun := time.Now()
	s.serve().AwaitText(saysReady).Kill()
	startTime := time.Since(begun)
	s.reset(len(s.machines))

	killWhileStarting := func(share float64) {
		server := s.serve()
		select {
		case <-server.Ended:
			t.Fatalf("ingot ended by itself:\n%s", server.Output())
		case <-time.After(time.Duration(share * float64(startTime))):
			server.Kill()
		}
	}
	// Each of these comes later, and finds a folder that is more nearly made.
	early := 1 + kills/8
	for i := range early {
		killWhileStarting((float64(i) + random.Float64()) / float64(early))
	}

	server := s.serve().AwaitText(saysReady)
	load, starting := s.startLoad(), early
	for killed := early; killed < kills; killed++ {
		load.awaitActions(server, 1+random.Int64N(30))
		time.Sleep(time.Duration(random.Int64N(int64(20 * time.Millisecond))))
		server.Kill()
		for ; killed+1 < kills && random.IntN(5) == 0; killed, starting = killed+1, starting+1 {
			killWhileStarting(random.Float64() * random.Float64())
		}
		server = s.serve()
	}
	server.AwaitText(saysReady)
	load.finish()

	reboots := 0
	for _, m := range s.machines {
		reboots += m.reboots
	}
	t.Logf("seed %d: %d kills, %d of them aimed at a start of %.1f s; %d Workflows, %d actions, %d boots again for a lost nonce",
		*seed, kills, starting, startTime.Seconds(), load.workflows.Load(), load.actions.Load(), reboots)
}
