// Package sim holds the tests that step whole drivers through a simulated network, on one goroutine
// and a fake clock. One seed decides a run, so a failure can be repeated:
//
//	go test ./driver/internal/sim -run Seeds -first 1234 -seeds 1 -v
package sim
