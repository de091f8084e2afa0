// Package interop holds the tests that put this module together with upstream Aeron. They build only with
// the tag interop, and need the jars that UPSTREAM_JAR and UPSTREAM_OLD_JAR name:
//
//	go test -tags interop ./internal/testkit/interop
//
// If UPSTREAM_C names the prefix that upstream C is installed under, they cover that too.
package interop
