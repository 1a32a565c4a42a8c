package controller

import (
	"net/http"
	"net/http/httptest"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/cert"
)

func TestReleasesHaveAConnectionOfTheirOwn(t *testing.T) {
	peers := make(chan string, 3)
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(_ http.ResponseWriter, request *http.Request) { peers <- request.RemoteAddr }))
	server.EnableHTTP2 = true
	server.StartTLS()
	defer server.Close()
	authority, err := cert.EncodeCertificates(server.Certificate())
	if err != nil {
		t.Fatal(err)
	}
	c, err := newClients(&rest.Config{Host: server.URL, TLSClientConfig: rest.TLSClientConfig{CAData: authority}})
	if err != nil {
		t.Fatal(err)
	}

	var connections []string
	for _, client := range []rest.Interface{c.releases, c.releases, c.kube.CoreV1().RESTClient()} {
		if err := client.Get().Namespace(metav1.NamespaceDefault).Resource("pods").Do(t.Context()).Error(); err != nil {
			t.Fatal(err)
		}
		connections = append(connections, <-peers)
	}
	if connections[0] != connections[1] || connections[0] == connections[2] {
		t.Errorf("two releases and a list came from %v", connections)
	}
}
