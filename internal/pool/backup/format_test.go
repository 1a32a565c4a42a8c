package backup

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"encoding/hex"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"filippo.io/age"
)

// format1 is what every later release must open. Do not change it along with the code.
func format1() []entry {
	pki := func(name string) entry { return file("pki/"+name, string(testPKI()[name])) }
	return []entry{
		file("backup.json", `{
  "format": 1,
  "pool": "lab",
  "created": "2026-12-29T12:00:00Z",
  "machine": "m1",
  "endpoint": "192.0.2.10:6443",
  "clusterUID": "5d1c",
  "versions": {
    "kubernetes": "1.37.2",
    "containerd": "2.2.0",
    "runc": "1.4.0",
    "cni": "1.9.0",
    "flannel": "0.28.0",
    "etcd": "3.6.5-0",
    "keepalived": "2.3"
  },
  "settings": {
    "network.pods": "10.244.0.0/16"
  }
}
`),
		file("pool.yaml", "kind: Pool\n"),
		file("secrets.yaml", "kind: Secret\n"),
		pki("ca.crt"), pki("ca.key"), pki("etcd/ca.crt"), pki("etcd/ca.key"),
		pki("front-proxy-ca.crt"), pki("front-proxy-ca.key"), pki("sa.key"), pki("sa.pub"),
		file("etcd.snapshot", "a page's header.\xed\xda\x0c\xed and the rest"+
			string(must(hex.DecodeString("c72e7294336137d8191606afc5be8a96467b8e6880e3a930b7fe7bd81f10305a")))),
	}
}

func TestFormat1Opens(t *testing.T) {
	b, err := Open(t.Context(), save(t, gzipOf(tarOf(format1()...))), Keys{})
	check(t, err)
	want := testContents()
	want.Format = 1
	equal(t, want, b.Contents)
	equal(t, "c72e72943361", b.ID)
}

// The file was written by the code of the first release, with keys made for it. It must never be made again.
func TestFileOfFormat1Opens(t *testing.T) {
	b, err := Open(t.Context(), "testdata/format1.tar.gz.age", Keys{Passphrase: says("words")})
	check(t, err)
	want := testContents()
	want.Format, want.PKI = 1, b.PKI // Open has checked that each key belongs to its certificate
	equal(t, want, b.Contents)
	equal(t, "9547be80d7f0", b.ID)

	folder := filepath.Join(t.TempDir(), "out")
	check(t, b.Unpack(t.Context(), folder, nil))
	equal(t, testSnapshot(99), must(os.ReadFile(filepath.Join(folder, snapshotName))))
}

// format2 has no local files, and so differs from format 1 only in its number.
func format2() []entry {
	entries := format1()
	entries[0].data = strings.Replace(entries[0].data, `"format": 1`, `"format": 2`, 1)
	return entries
}

func TestAgeAndTarReadWhatIsWritten(t *testing.T) {
	want, key := format2(), must(age.GenerateX25519Identity())
	b := written(t, []byte(want[len(want)-1].data), sealTo(key.Recipient().String()))
	archive := tar.NewReader(must(gzip.NewReader(must(age.Decrypt(bytes.NewReader(must(os.ReadFile(b.Path))), key)))))
	for _, e := range want {
		header := must(archive.Next())
		equal(t, []any{e.Name, int64(0o600), e.data}, []any{header.Name, header.Mode, string(must(io.ReadAll(archive)))})
	}
	if _, err := archive.Next(); !errors.Is(err, io.EOF) {
		t.Errorf("after the snapshot: %v", err)
	}
}

func TestWhatTarAndLaterReleasesAddIsPassedOver(t *testing.T) {
	entries := slices.Insert(format2(), 3, entry{Header: tar.Header{Name: "pki/", Typeflag: tar.TypeDir}})
	entries[0].data = `{"new": [1],` + entries[0].data[1:]
	b, err := Open(t.Context(), save(t, gzipOf(append(tarOf(entries...), make([]byte, 9216)...))), Keys{})
	check(t, err)
	equal(t, testContents(), b.Contents)
}

func TestRefusedEntries(t *testing.T) {
	with := func(more ...entry) []entry { return slices.Insert(format1(), 3, more...) }
	replaced := func(e entry) []entry {
		entries := format1()
		entries[slices.IndexFunc(entries, func(old entry) bool { return old.Name == e.Name })] = e
		return entries
	}
	without := func(name string) []entry {
		return slices.DeleteFunc(format1(), func(e entry) bool { return e.Name == name })
	}
	claims := func(name string, size int64) []entry {
		return replaced(entry{Header: tar.Header{Name: name, Size: size}})
	}
	folder := entry{Header: tar.Header{Name: "pki/", Typeflag: tar.TypeDir}}
	for _, c := range []struct {
		entries []entry
		want    string
	}{
		{[]entry{file("backup.json", `{"format": 3, "pool": {}}`), file("../new", "")}, "it has format 3, and this release of Berth reads only up to format 2"},
		{[]entry{file("backup.json", `{}`)}, "it is not a backup: its backup.json names no format"},
		{replaced(file("backup.json", `{"format": 1`)), "it is damaged"},
		{replaced(file("backup.json", `{"format": 1}`)), "it names no pool"},
		{replaced(file("backup.json", `{"format": 1, "pool": "a", "versions": {"etcd": "3 x"}}`)), `"3 x" is not a version`},
		{with(file("pki/../../x", "")), "unsafe name"},
		{with(file("/etc/x", "")), "unsafe name"},
		{with(file("pki//x", "")), "unsafe name"},
		{with(file(`pki/..\x`, "")), "unsafe name"},
		{with(file("pki/a\nb", "")), `the entry "pki/a\nb" has an unsafe name`},
		{with(entry{Header: tar.Header{Name: "../", Typeflag: tar.TypeDir}}), "unsafe name"},
		{with(entry{Header: tar.Header{Name: "pki/x", Typeflag: tar.TypeSymlink, Linkname: "ca.key"}}), "pki/x is not a regular file"},
		{with(file("notes.txt", "")), `"notes.txt" is no part of a backup`},
		{with(file("pool.yaml", "")), "pool.yaml is there twice"},
		{with(file("pki/etcd", "")), "pki/etcd is both a file and a folder"},
		{with(slices.Repeat([]entry{folder}, 256)...), "more than the 256 entries"},
		{append(format1(), file("pki/late", "")), "entries after the snapshot"},
		{without("pool.yaml"), "it lacks pool.yaml"},
		{without("pki/etcd/ca.key"), "it lacks pki/etcd/ca.key"},
		{without("etcd.snapshot"), "it lacks etcd.snapshot"},
		{claims("backup.json", 1<<40), "backup.json has 1099511627776 bytes, and may have at most 4 MiB"},
		{claims("pki/ca.crt", 1<<20+1), "may have at most 1 MiB"},
		{claims("etcd.snapshot", 1<<40), "may have at most 128 GiB"},
		{claims("etcd.snapshot", 9<<30), "it is cut short"},
		{replaced(file("etcd.snapshot", "")), "the snapshot has only 0 bytes"},
		{replaced(file("etcd.snapshot", string(make([]byte, 99)))), "not a database of etcd"},
		{replaced(file("etcd.snapshot", string(testSnapshot(99)[:99]))), "does not match the hash"},
		{replaced(file("pki/ca.key", string(testPKI()["sa.key"]))), "pki/ca.key does not belong to pki/ca.crt"},
		{replaced(file("pki/sa.key", string(testPKI()["ca.key"]))), "pki/sa.key does not belong to pki/sa.pub"},
		{replaced(file("pki/etcd/ca.crt", "x")), "pki/etcd/ca.crt is not a certificate"},
		{replaced(file("pki/front-proxy-ca.key", "x")), "pki/front-proxy-ca.key is not a private key"},
	} {
		_, err := Open(t.Context(), save(t, gzipOf(tarOf(c.entries...))), Keys{})
		wantError(t, err, c.want)
	}
}

func TestName(t *testing.T) {
	at := time.Date(2026, 12, 29, 13, 0, 0, 0, time.FixedZone("", 3600))
	equal(t, "lab-20261229T120000Z.tar.gz.age", Name("lab", at, true))
	equal(t, "lab-20261229T120000Z.tar.gz", Name("lab", at, false))
}
