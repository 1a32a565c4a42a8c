// Package e2e tests install, check, takeover, uninstall and the installed controller against real control planes.
// The tests are in one package, because each test binary links a control plane.
package e2e
