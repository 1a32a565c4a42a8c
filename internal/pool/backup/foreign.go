package backup

import (
	"archive/tar"
	"bytes"
	"path"
	"slices"
	"strings"
)

func isTar(head []byte) bool {
	return len(head) == tarBlock && bytes.HasPrefix(head[257:], []byte("ustar"))
}

// describe says what a file is that begins so, without quoting it.
func describe(head []byte) string {
	switch {
	case len(head) == 0:
		return "it is empty"
	case bytes.HasPrefix(head, []byte("PK\x03\x04")):
		return "it is a zip file, such as the bundle that --bundle takes"
	case isBolt(head):
		return "it is a bare snapshot of etcd, without the cluster's keys and the pool file"
	case isTar(head):
		return "it is a tar file without gzip"
	case holdsPrivateKey(string(head)):
		return "it is a private key, such as --identity takes"
	case bytes.Contains(head, []byte("apiVersion:")):
		return "it is YAML, such as the pool file that -f takes"
	}
	return "it is neither a file of age nor a tar.gz file, or is damaged at its start"
}

// describeEntries says what a tar.gz file is that does not begin with the manifest. It stops at the first file
// that no backup would have, as the rest may be long.
func (a *archive) describeEntries(header *tar.Header) error {
	for range maxMembers {
		switch name := path.Clean(header.Name); {
		case name == "state.yaml":
			return notBackup("it is an archive of cctl, with state.yaml and etcd.snapshot; `berth pool import` makes a pool file of its state.yaml")
		case name == manifestName:
			return notBackup("it was packed again in another way; the first entry must be " + manifestName + ", and the last " + snapshotName)
		case header.Typeflag != tar.TypeDir && !strings.HasPrefix(name, pkiFolder) && !slices.Contains([]string{poolName, secretsName, snapshotName}, name):
			return errNoManifest
		}
		var err error
		header, err = a.Next()
		if a.file.failure() != nil {
			return a.file.failure()
		} else if err != nil {
			break
		}
	}
	return errNoManifest
}

var errNoManifest = notBackup("it is a tar.gz file that does not begin with " + manifestName)
