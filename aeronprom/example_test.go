package aeronprom_test

import (
	"context"
	"fmt"
	"log"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/aeron/aeron/aeronprom"
	"github.com/aeron/aeron/driver"
)

func ExampleNewCollector() {
	d, err := driver.LaunchEmbedded(context.Background(), driver.Config{})
	if err != nil {
		log.Fatal(err)
	}
	defer d.Close()

	registry := prometheus.NewRegistry()
	registry.MustRegister(aeronprom.NewCollector(d.Dir()))

	// A service would give the registry to promhttp.HandlerFor.
	families, err := registry.Gather()
	if err != nil {
		log.Panic(err)
	}
	for _, family := range families {
		if family.GetName() == "aeron_up" {
			fmt.Println("aeron_up", family.GetMetric()[0].GetGauge().GetValue())
		}
	}
	// Output: aeron_up 1
}
