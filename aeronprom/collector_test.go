package aeronprom

import (
	"testing"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/aeron/aeron/aerontest"
	"github.com/aeron/aeron/driver"
)

func TestEverySampleIsDescribedAndDistinct(t *testing.T) {
	d := aerontest.StartWith(t, driver.Config{TermLength: 64 << 10, IPCTermLength: 64 << 10})
	client := d.Client()
	for _, channel := range []string{"aeron:ipc", aerontest.UDPChannel(t)} {
		for range 2 { // twins that differ only in their ids
			if _, err := client.AddSubscription(t.Context(), channel, 1); err != nil {
				t.Fatal(err)
			}
			p, err := client.AddExclusivePublication(t.Context(), channel, 1)
			if err == nil {
				err = p.WaitConnected(t.Context())
			}
			if err == nil {
				_, err = client.AddCounter(t.Context(), 1001, nil, "twin")
			}
			if err != nil {
				t.Fatal(err)
			}
		}
	}

	registry := prometheus.NewPedanticRegistry()
	registry.MustRegister(NewCollector(d.Dir()))
	families, err := registry.Gather()
	if err != nil {
		t.Fatal(err)
	}
	series := map[string]int{}
	for _, f := range families {
		series[f.GetName()] = len(f.GetMetric())
	}
	for name, want := range map[string]int{
		"aeron_up": 1, "aeron_errors_total": 1, "aeron_stream_connected": 4, "aeron_stream_naks_sent_total": 2, "aeron_application_value": 4,
		"aeron_stream_repaired_bytes_total": 2,
	} {
		if series[name] != want {
			t.Errorf("%s has %d series, want %d", name, series[name], want)
		}
	}
}
