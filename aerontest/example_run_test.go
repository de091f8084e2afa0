package aerontest_test

import "testing"

// An example is given no *testing.T, so its body is run from here.
func TestExample(t *testing.T) { driverDeath(t) }
