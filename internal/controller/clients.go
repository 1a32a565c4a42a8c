package controller

import (
	"net"
	"net/http"
	"time"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	corev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	berthclient "github.com/berth-dev/berth/client/berth/clientset"
	"github.com/berth-dev/berth/client/clientset"
	"github.com/berth-dev/berth/internal/install"
)

type clients struct {
	kube     kubernetes.Interface
	aaq      clientset.Interface
	berth    berthclient.Interface
	metadata metadata.Interface
	dynamic  dynamic.Interface
	generic  client.Client
	// releases has a connection of its own. On that of the watches, the replies to one namespace's many releases
	// would hold up the events that free another's room.
	releases rest.Interface
}

func newClients(config *rest.Config) (c clients, err error) {
	config = rest.CopyConfig(config)
	// The API server's own flow control is the limit. One in the client would cap releases.
	config.QPS, config.UserAgent = -1, "berth"
	// The API server would compress each event of a watch on its own, which costs it more than the rest of the event.
	config.DisableCompression = true
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return currentLists{next} })
	protobuf := rest.CopyConfig(config)
	protobuf.ContentType = runtime.ContentTypeProtobuf
	if c.kube, err = kubernetes.NewForConfig(protobuf); err != nil {
		return c, err
	}
	protobuf.Dial = (&net.Dialer{Timeout: 30 * time.Second}).DialContext // a client with its own dialer shares no connection
	core, err := corev1.NewForConfig(protobuf)
	if err != nil {
		return c, err
	}
	c.releases = core.RESTClient()
	if c.aaq, err = clientset.NewForConfig(config); err != nil {
		return c, err
	}
	if c.berth, err = berthclient.NewForConfig(config); err != nil {
		return c, err
	}
	if c.dynamic, err = dynamic.NewForConfig(config); err != nil {
		return c, err
	}
	if c.metadata, err = metadata.NewForConfig(config); err != nil {
		return c, err
	}
	c.generic, err = install.NewClient(config)
	return c, err
}

// currentLists makes every informer start from the present. Where it cannot stream its first list it asks
// for version 0, and an API server that is behind may then leave out the last leader's releases.
type currentLists struct{ next http.RoundTripper }

func (t currentLists) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.Method == http.MethodGet {
		if query := request.URL.Query(); query.Get("resourceVersion") == "0" && !query.Has("watch") {
			query.Del("resourceVersion")
			request = request.Clone(request.Context())
			request.URL.RawQuery = query.Encode()
		}
	}
	return t.next.RoundTrip(request)
}
