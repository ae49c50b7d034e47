// Package e2e runs the built ingot against real firmware in the lab. `make test`
// runs the tests without a build tag; `make e2e` adds those tagged e2e, and
// `make bench` the benchmark.
package e2e
