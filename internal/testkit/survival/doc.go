// Package survival holds the tests that need real processes: drivers and
// clients that are killed, stopped and starved of space, and the soak test.
// They run on Linux.
//
// Where a death must be noticed at once, the test sets every timeout to an hour,
// so that it passes only if no timeout is involved.
package survival
