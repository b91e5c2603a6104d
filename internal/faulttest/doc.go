// Package faulttest holds only tests: of the plugin's promise under races, crashes, lost servers and unusual
// deployments. They run briefly by default. For longer:
//
//	scripts/test ./internal/faulttest -soak 20
package faulttest
