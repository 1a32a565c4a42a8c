package certs

import (
	"bytes"
	"cmp"
	"context"
	"crypto/x509"
	"maps"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"

	"github.com/berth-dev/berth/internal/quota/specs"
)

const (
	checkInterval = time.Second
	// trustDelay is how long the API servers get to take up a new authority.
	trustDelay = 5 * time.Second
)

// A Keeper follows the Secret. On every replica it replaces one that is missing or damaged, and on the
// leader it renews the certificates and changes the token.
type Keeper struct {
	Kube   kubernetes.Interface
	Secret cache.ObjectName
	// Host is the name or address under which the replicas are reached.
	Host    string
	Serving func() specs.Serving
	Leading func() bool
	// FixedToken is set where the API server shows a client certificate, so that a token is worth nothing alone.
	FixedToken bool
	// TokenNotice replaces tokenNotice, unless it is zero.
	TokenNotice time.Duration
	// Changed is called when the admission configuration needs other authorities or another token.
	Changed func()

	current atomic.Pointer[Set]
	mu      sync.Mutex
	// published has, by key ID, the time since which each authority has been in the admission configuration.
	published map[string]time.Time
	rotation  rotation
}

// Current returns nil until there are certificates.
func (k *Keeper) Current() *Set { return k.current.Load() }

// Token returns the token of a set that belongs in the admission configuration now.
func (k *Keeper) Token(s *Set) string {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.rotation.token(*s, time.Now(), cmp.Or(k.TokenNotice, tokenNotice))
}

// Published reports that the admission configuration has been stored with the authorities of a set, and a token.
func (k *Keeper) Published(s *Set, token string) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.rotation.publish(token, time.Now())
	before := k.published
	k.published = map[string]time.Time{}
	for _, authority := range s.authorities {
		id := string(authority.Leaf.SubjectKeyId)
		k.published[id] = before[id]
		if before[id].IsZero() {
			k.published[id] = time.Now()
		}
	}
}

func (k *Keeper) trusted(authority *x509.Certificate) bool {
	k.mu.Lock()
	defer k.mu.Unlock()
	since, published := k.published[string(authority.SubjectKeyId)]
	return published && time.Since(since) > trustDelay
}

// Run works until the context ends.
func (k *Keeper) Run(ctx context.Context) {
	store, informer := cache.NewInformerWithOptions(cache.InformerOptions{
		ListerWatcher: cache.NewListWatchFromClient(k.Kube.CoreV1().RESTClient(), "secrets", k.Secret.Namespace, fields.OneTermEqualSelector(metav1.ObjectNameField, k.Secret.Name)),
		ObjectType:    &corev1.Secret{},
		Handler:       cache.ResourceEventHandlerFuncs{AddFunc: k.load, UpdateFunc: func(_, secret any) { k.load(secret) }},
	})
	var watching sync.WaitGroup
	defer watching.Wait()
	watching.Go(func() { informer.RunWithContext(ctx) })
	if !cache.WaitForCacheSync(ctx.Done(), informer.HasSynced) {
		return
	}
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: k.Secret.Name}}
		if stored, exists, _ := store.GetByKey(k.Secret.String()); exists {
			secret = stored.(*corev1.Secret).DeepCopy()
		}
		// Another replica may have come first, and the watch will bring what it wrote.
		if err := k.renew(ctx, secret); err != nil && !apierrors.IsConflict(err) && !apierrors.IsAlreadyExists(err) && ctx.Err() == nil {
			klog.ErrorS(err, "Cannot renew the certificates, and will try again", "secret", k.Secret)
		}
		if k.mustPublish() {
			k.Changed()
		}
	}, checkInterval)
}

// mustPublish reports whether this replica leads, and has yet to publish the token that is due.
func (k *Keeper) mustPublish() bool {
	s, leading := k.Current(), k.Leading()
	k.mu.Lock()
	defer k.mu.Unlock()
	if s == nil || !leading {
		k.rotation = rotation{}
		return false
	}
	return k.rotation.token(*s, time.Now(), cmp.Or(k.TokenNotice, tokenNotice)) != k.rotation.published
}

func (k *Keeper) needsToken(s Set) bool {
	k.mu.Lock()
	defer k.mu.Unlock()
	return !k.FixedToken && k.rotation.due(s, time.Now())
}

func (k *Keeper) load(secret any) {
	s, err := Decode(secret.(*corev1.Secret).Data)
	if err != nil {
		klog.ErrorS(err, "The certificates are damaged, and will be replaced", "secret", k.Secret)
		return
	}
	old := k.current.Swap(&s)
	if old == nil || !bytes.Equal(old.Bundle(), s.Bundle()) {
		k.Changed()
	}
}

func (k *Keeper) renew(ctx context.Context, secret *corev1.Secret) error {
	s, err := Decode(secret.Data)
	if err == nil && !k.Leading() {
		return nil
	}
	if last := k.Current(); err != nil && last != nil {
		s = *last // the API servers still trust it
	}
	if s, err = s.Renew(time.Now(), k.Host, k.Serving(), k.trusted); err != nil {
		return err
	}
	if k.Leading() && k.needsToken(s) {
		if s, err = s.withNewToken(time.Now()); err != nil {
			return err
		}
	}
	data, err := s.encode()
	if err != nil || maps.EqualFunc(data, secret.Data, bytes.Equal) {
		return err
	}
	secrets := k.Kube.CoreV1().Secrets(k.Secret.Namespace)
	secret.Data = data
	if secret.ResourceVersion == "" {
		_, err = secrets.Create(ctx, secret, metav1.CreateOptions{})
	} else {
		_, err = secrets.Update(ctx, secret, metav1.UpdateOptions{})
	}
	return err
}
