// Package bootstorm measures `ingot serve` beside dnsmasq while thousands of
// simulated machines netboot through a relay. It has only benchmarks, which need
// root and the build tag e2e: run `make bench RUN=Storm`.
package bootstorm
