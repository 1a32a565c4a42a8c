package poolfile_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/berth-dev/berth/internal/pool/poolfile"
)

// writeFiles makes a new folder with some files the current one.
func writeFiles(t *testing.T, files map[string]string) {
	t.Helper()
	t.Chdir(t.TempDir())
	for name, text := range files {
		if err := os.MkdirAll(filepath.Dir(name), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
}

func configMap(name string) string {
	return "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: " + name + "}\n"
}

func describeManifests(file *poolfile.File) (lines []string) {
	for _, m := range file.Manifests() {
		line := m.Name + ":"
		for _, object := range m.Objects {
			line += " " + object.GetKind() + "/" + object.GetName()
		}
		lines = append(lines, line)
	}
	return lines
}

func TestLocalFilesLoadAgainWithoutTheDisk(t *testing.T) {
	writeFiles(t, map[string]string{
		"lab/pool.yaml": oneMaster + `  files:
  - {path: /etc/a, content: inline}
  - {path: /etc/b, source: ./data//b.bin}
  - {path: /etc/c, secret: {name: s, key: any.key}}
  - {path: /etc/d, source: ~/d}
  - {path: /etc/e, source: ./~/d}
  - {path: /etc/f, source: addons/notes.txt}
  - {path: /etc/g, content: ""}
  manifests: [../common/z.yaml, addons/]
` + secret("s", "any.key", "hunter2"),
		"lab/data/b.bin": "\x00\xff\r\n", "home/d": "at home", "lab/~/d": "not at home", "lab/addons/notes.txt": "notes",
		"common/z.yaml":          "\ufeff---\r\n# nothing\r\n---\r\n" + strings.ReplaceAll(configMap("z"), "\n", "\r\n"),
		"lab/addons/2.YML":       configMap("two") + "---\n" + configMap("three"),
		"lab/addons/1.json":      `{"apiVersion": "v1", "kind": "List", "items": [{"apiVersion": "v1", "kind": "SecretList", "items": [{"metadata": {"name": "one"}}]}]}`,
		"lab/addons/.swap.yaml":  "{",
		"lab/addons/deep/3.yaml": "{",
	})
	t.Setenv("HOME", must(filepath.Abs("home")))
	loaded := must(poolfile.Load("lab/pool.yaml"))
	t.Chdir(t.TempDir())
	t.Setenv("HOME", t.TempDir())
	pool, secrets := loaded.Sources()
	kept := must(poolfile.ParseKept("pool.yaml", pool, secrets, loaded.LocalFiles()))
	for _, file := range []*poolfile.File{loaded, kept} {
		var contents []string
		for _, h := range file.Pool.Spec.Files {
			contents = append(contents, string(file.Content(h)))
		}
		equal(t, []string{"inline", "\x00\xff\r\n", "hunter2", "at home", "not at home", "notes", ""}, contents)
		equal(t, []string{"../common/z.yaml: ConfigMap/z", "addons/1.json: Secret/one", "addons/2.YML: ConfigMap/two ConfigMap/three"}, describeManifests(file))
		if written := string(must(poolfile.Marshal(file.Pool))); strings.Contains(written, "hunter2") || strings.Contains(written, "at home") {
			t.Errorf("the Pool holds the content of a file:\n%s", written)
		}
	}
	equal(t, loaded.LocalFiles(), kept.LocalFiles())

	_, err := poolfile.ParseKept("pool.yaml", pool, secrets, nil)
	wantError(t, err, "spec.files[1].source: its text was not kept")
}

func TestManifestsAreReadAsKubectlReadsThem(t *testing.T) {
	writeFiles(t, map[string]string{"a.yaml": `apiVersion: example.com/v1
kind: AllowList
metadata: &meta {name: a}
spec: {<<: *meta, enabled: yes, mode: 0644, text: "no", large: 9007199254740993}
`})
	file := parse(t, oneMaster+"  manifests: [a.yaml]\n")
	want := map[string]any{"name": "a", "enabled": true, "mode": int64(0o644), "text": "no", "large": int64(9007199254740993)}
	equal(t, want, file.Manifests()[0].Objects[0].Object["spec"])

	file.Manifests()[0].Objects[0].SetName("changed")
	equal(t, "a", file.Manifests()[0].Objects[0].GetName())
}

func TestMistakesInLocalFiles(t *testing.T) {
	files := map[string]string{
		"good.yaml": configMap("a"), "broken.yaml": configMap("a") + "data:\n\ta: b\n", "values.yaml": "\nreplicas: 3\n",
		"unnamed.yaml": "apiVersion: batch/v1\nkind: Job\nmetadata: {generateName: a-}\n", "pool.yaml": oneMaster,
		"kustomization.yaml": "apiVersion: kustomize.config.k8s.io/v1beta1\nkind: Kustomization\n",
		"list.yaml":          "apiVersion: v1\nkind: List\nitems: {a: b}\n",
		"empty/README":       "", "half": strings.Repeat("x", poolfile.MaxLocalBytes/2), "more": strings.Repeat("x", poolfile.MaxLocalBytes/2+1),
	}
	for i := range poolfile.MaxLocalFiles {
		files[fmt.Sprintf("many/%d.yaml", i)] = ""
	}
	writeFiles(t, files)
	if err := syscall.Mkfifo("pipe", 0o600); err != nil {
		t.Fatal(err)
	}
	parse(t, oneMaster+"  manifests: [many]")
	for text, want := range map[string]string{
		"manifests: [https://example.com/a.yaml]":                     "is a URL",
		"manifests: [missing.yaml]":                                   "there is no file missing.yaml",
		"manifests: [good.yaml, ./good.yaml]":                         "good.yaml is listed twice",
		"manifests: [broken.yaml]":                                    "broken.yaml: line 5: this is not valid YAML",
		"manifests: [values.yaml]":                                    "values.yaml: line 2: this is no Kubernetes object",
		"manifests: [list.yaml]":                                      "line 3: items must be a list",
		"manifests: [unnamed.yaml]":                                   "a Job needs metadata.name",
		"manifests: [pool.yaml]":                                      "is a pool file",
		"manifests: [kustomization.yaml]":                             "is for Kustomize",
		"manifests: [empty]":                                          "has no .yaml, .yml or .json file",
		"manifests: [many, good.yaml]":                                "with good.yaml, the pool's sources and manifests are more than 1000 files",
		"files: [{path: /a, source: half}, {path: /b, source: more}]": "with more, the pool's sources and manifests are more than 1000 files or 32 MiB",
		"files: [{path: /a, source: pipe}]":                           "pipe is not a regular file",
		"files: [{path: /a, source: empty}]":                          "empty is not a regular file",
	} {
		_, err := poolfile.Parse("pool.yaml", []byte(oneMaster+"  "+text))
		wantError(t, err, want)
	}
}

func TestAKustomizationNeedsNoKindToBeRecognized(t *testing.T) {
	writeFiles(t, map[string]string{"addons/kustomization.yaml": "resources: [a.yaml]\n", "addons/a.yaml": configMap("a")})
	_, err := poolfile.Parse("pool.yaml", []byte(oneMaster+"  manifests: [addons]\n"))
	wantError(t, err, "addons/kustomization.yaml is for Kustomize")
}

func TestVolumePathsAreCleaned(t *testing.T) {
	file := parse(t, oneMaster+"  kubeadm: {extraVolumes: {kubeScheduler: [{hostPath: /var/log//audit/, mountPath: /audit/}]}}\n")
	volume := file.Pool.Spec.Kubeadm.ExtraVolumes.KubeScheduler[0]
	equal(t, "/var/log/audit /audit", volume.HostPath+" "+volume.MountPath)
}
