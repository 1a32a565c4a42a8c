//go:build !unix

package sshconfig

// checkPermissions accepts every file, since Berth does not read Windows' access control lists.
func checkPermissions(string) error { return nil }
