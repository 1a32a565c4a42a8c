// Package backup writes and reads the file that holds a pool's backup: a snapshot of etcd, the cluster's keys and
// the pool file with the files that it names, in a tar.gz inside age, so that `age -d FILE | tar xz`
// reads it too.
//
// A Backup has always been read whole and verified. The snapshot is only ever streamed: it is neither held in
// memory nor put on disk in plain text unless the caller asks for that. No error holds a key or a passphrase.
package backup

import (
	"time"

	berth "github.com/berth-dev/berth/api/berth/v1alpha1"
)

// A Manifest says what a backup was taken from.
type Manifest struct {
	// Format is set by Write.
	Format  int
	Pool    string
	Created time.Time
	// Machine is the master that gave the snapshot.
	Machine  string
	Endpoint string
	// ClusterUID is that of the namespace kube-system. It may be empty.
	ClusterUID string
	// Versions has for Etcd the tag of the image that ran.
	Versions berth.Versions
	// Settings has, by its name in the pool file, each setting that kubeadm has built into the cluster.
	Settings map[string]string
}

// Contents is all of a backup but its snapshot.
type Contents struct {
	Manifest
	// SecretsFile is nil if the pool names none.
	PoolFile, SecretsFile []byte
	// LocalFiles are the pool's sources and manifests, by the paths that the pool file gives them. Those may
	// lead anywhere, so they are not safe to write to. It is nil if there are none.
	LocalFiles map[string][]byte
	// PKI has files by their paths under /etc/kubernetes/pki: the SharedFiles, and perhaps more.
	PKI map[string][]byte
}

// A Backup is a file that was found whole.
type Backup struct {
	Contents
	Path string
	// ID is the first 12 hex digits of the hash at the snapshot's end.
	ID string
	// Size is the file's. SnapshotSize includes the snapshot's hash.
	Size, SnapshotSize int64

	// members are those before the snapshot, as the file has them.
	members []member
	// localPaths has the path in the pool file of each member under local/, by the member's name.
	localPaths map[string]string
	// With fileKey, the file can be read again without the user's keys, and with fileHash known for the same.
	fileKey, fileHash []byte
}

// Name returns a file's name, such as lab-20261229T120000Z.tar.gz.age. Those of one pool sort by time.
func Name(pool string, at time.Time, encrypted bool) string {
	name := pool + "-" + at.UTC().Format("20060102T150405Z") + ".tar.gz"
	if encrypted {
		name += ".age"
	}
	return name
}
