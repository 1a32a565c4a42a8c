package standin

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"time"

	"k8s.io/client-go/transport"
)

// reset removes what kubeadm's does. etcd's data goes with the phase remove-etcd-member, so it stays
// if that is skipped.
func reset(ctx context.Context, options flags) error {
	if !options.has("force") {
		return errors.New("aborted reset operation: without --force, kubeadm asks first")
	}
	patterns := []string{manifestsDir + "*", pkiDir + "*", kubeletDir + "*"}
	for _, name := range []string{"admin", "super-admin", "kubelet", "bootstrap-kubelet", "controller-manager", "scheduler"} {
		patterns = append(patterns, kubernetesDir+name+".conf")
	}
	if options.has("cleanup-tmp-dir") && options["cleanup-tmp-dir"] != "false" {
		patterns = append(patterns, kubernetesDir+"tmp/*")
	}
	if !slices.Contains(options.list("skip-phases"), "remove-etcd-member") {
		patterns = append(patterns, etcdDir+"/*")
		if exists(manifestsDir + "etcd.yaml") {
			if err := leaveEtcd(ctx); err != nil {
				fmt.Fprintln(os.Stderr, "[reset] Failed to remove etcd member:", err)
			}
		}
	}
	err := stopNode()
	for _, pattern := range patterns {
		paths, _ := filepath.Glob(pattern) // the patterns are well formed
		for _, path := range paths {
			err = errors.Join(err, os.RemoveAll(path))
		}
	}
	return err
}

// stopNode stops the kubelet and kills its pods.
func stopNode() error {
	daemon(unitsDir + "kubelet").stop(0)
	records, err := filepath.Glob(podsDir + "*")
	for _, record := range records {
		daemon(record).stop(0)
	}
	return err
}

// leaveEtcd removes the host's member, unless it is the last.
func leaveEtcd(ctx context.Context) error {
	var list struct {
		Header struct {
			MemberID string `json:"member_id"`
		}
		Members []struct{}
	}
	if err := callEtcd(ctx, "cluster/member/list", "{}", &list); err != nil || len(list.Members) < 2 {
		return err
	}
	return callEtcd(ctx, "cluster/member/remove", fmt.Sprintf(`{"ID": %q}`, list.Header.MemberID), &struct{}{})
}

func callEtcd(ctx context.Context, method, body string, answer any) error {
	tripper, err := transport.New(&transport.Config{TLS: transport.TLSConfig{
		CAFile: pkiDir + "etcd/ca.crt", CertFile: pkiDir + "etcd/healthcheck-client.crt", KeyFile: pkiDir + "etcd/healthcheck-client.key",
	}})
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, "https://127.0.0.1:2379/v3/"+method, bytes.NewBufferString(body))
	if err != nil {
		return err
	}
	response, err := (&http.Client{Transport: tripper, Timeout: 10 * time.Second}).Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s: %s", method, response.Status)
	}
	return json.NewDecoder(response.Body).Decode(answer)
}
