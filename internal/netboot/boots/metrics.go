package boots

import (
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/ingot/ingot/dhcp"
	"github.com/ingot/ingot/tftp"
)

// maxScrapes bounds the requests for /metrics at any one time.
const maxScrapes = 4

// metrics has no label whose values a client can choose.
type metrics struct {
	registry         *prometheus.Registry
	dhcp, tftp, http *prometheus.CounterVec
}

func newMetrics(index *Index) *metrics {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	factory := promauto.With(registry)
	factory.NewGaugeFunc(prometheus.GaugeOpts{Name: "ingot_listed_nics", Help: "NICs that the boot services know."},
		func() float64 { return float64(index.size()) })
	counter := func(name, help, label string) *prometheus.CounterVec {
		return factory.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, []string{label})
	}
	m := &metrics{
		registry: registry,
		dhcp:     counter("ingot_dhcp_requests_total", "DHCP and proxyDHCP packets, by how they ended.", "outcome"),
		tftp:     counter("ingot_tftp_requests_total", "TFTP read requests, by how they ended.", "outcome"),
		http:     counter("ingot_http_requests_total", "HTTP requests, by status code.", "code"),
	}
	// A series that starts at zero lets a rate show its first event.
	for outcome := range dhcp.Dropped + 1 {
		m.dhcp.WithLabelValues(outcome.String())
	}
	for outcome := range tftp.Broken + 1 {
		m.tftp.WithLabelValues(outcome.String())
	}
	return m
}

func (m *metrics) countHTTP(next http.Handler) http.Handler {
	return promhttp.InstrumentHandlerCounter(m.http, next)
}

func (m *metrics) handler() http.Handler {
	return promhttp.HandlerFor(m.registry, promhttp.HandlerOpts{MaxRequestsInFlight: maxScrapes})
}
