package backup

import (
	"crypto"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"
	"unicode"

	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"
)

// SharedFiles are the files under /etc/kubernetes/pki that all masters have in common. Every backup has them.
var SharedFiles = []string{"ca.crt", "ca.key", "front-proxy-ca.crt", "front-proxy-ca.key", "etcd/ca.crt", "etcd/ca.key", "sa.key", "sa.pub"}

// isSafe reports whether a name stays inside the folder that it is written to, on a host or on Windows.
func isSafe(name string) bool {
	return fs.ValidPath(name) && name != "." && len(name) <= maxName &&
		!strings.ContainsFunc(name, func(r rune) bool { return r == '\\' || !unicode.IsPrint(r) })
}

// checkPKI does not look at dates: a backup stays readable after its certificates have expired.
func checkPKI(files map[string][]byte) error {
	for _, name := range SharedFiles {
		if len(files[name]) == 0 {
			return fmt.Errorf("it lacks %s", pkiFolder+name)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(files)) {
		for folder := path.Dir(name); folder != "."; folder = path.Dir(folder) {
			if _, isFile := files[folder]; isFile {
				return fmt.Errorf("%s is both a file and a folder", pkiFolder+folder)
			}
		}
	}
	for _, ca := range []string{"ca", "front-proxy-ca", "etcd/ca"} {
		chain, err := cert.ParseCertsPEM(files[ca+".crt"])
		if err != nil {
			return fmt.Errorf("%s.crt is not a certificate in PEM", pkiFolder+ca)
		}
		if err := checkPair(files, ca+".key", ca+".crt", chain[0].PublicKey); err != nil {
			return err
		}
	}
	keys, err := keyutil.ParsePublicKeysPEM(files["sa.pub"])
	if err != nil {
		return fmt.Errorf("%ssa.pub is not a public key in PEM", pkiFolder)
	}
	// It has several while the key is being replaced.
	return checkPair(files, "sa.key", "sa.pub", keys...)
}

func checkPair(files map[string][]byte, privateName, publicName string, public ...any) error {
	private, _ := keyutil.ParsePrivateKeyPEM(files[privateName])
	signer, is := private.(crypto.Signer)
	if !is {
		return fmt.Errorf("%s is not a private key in PEM", pkiFolder+privateName)
	}
	own, is := signer.Public().(interface{ Equal(crypto.PublicKey) bool })
	if !is || !slices.ContainsFunc(public, func(key any) bool { return own.Equal(key) }) {
		return fmt.Errorf("%s does not belong to %s", pkiFolder+privateName, pkiFolder+publicName)
	}
	return nil
}
