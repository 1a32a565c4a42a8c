package cluster

import (
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const (
	// A Secret can have 1 MiB.
	secretsPerPage   = 100
	parallelRewrites = 8
)

// rewriteMark exists from before the API servers begin to encrypt until every Secret has been rewritten.
func rewriteMark() *corev1.ConfigMap {
	return &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceSystem, Name: "berth-secrets-to-rewrite"}}
}

// MarkSecretsToRewrite notes that there may be Secrets in plain text.
func (m *Master) MarkSecretsToRewrite(ctx context.Context) error {
	return client.IgnoreAlreadyExists(m.client.Create(ctx, rewriteMark(), fieldOwner))
}

func (m *Master) hasSecretsToRewrite(ctx context.Context) (bool, error) {
	mark := rewriteMark()
	err := m.client.Get(ctx, client.ObjectKeyFromObject(mark), mark)
	return err == nil, client.IgnoreNotFound(err)
}

// RewriteSecrets updates each with what it has. The API server stores such an update only if the
// Secret was not written with its first key. Each request is tried for as long as the limit.
func (m *Master) RewriteSecrets(ctx context.Context, limit time.Duration) error {
	options := metav1.ListOptions{Limit: secretsPerPage}
	for {
		var page *corev1.SecretList
		if err := Await(ctx, limit, func(ctx context.Context) (err error) {
			page, err = m.kube.CoreV1().Secrets(metav1.NamespaceAll).List(ctx, options)
			// After a compaction the list goes on at a later revision. What was written since is encrypted.
			if expired, is := errors.AsType[*apierrors.StatusError](err); is && apierrors.IsResourceExpired(err) {
				options.Continue = expired.Status().Continue
			}
			return err
		}); err != nil {
			return fmt.Errorf("listing the Secrets: %w", err)
		}
		if err := m.rewrite(ctx, page.Items, limit); err != nil {
			return err
		}
		options.Continue = page.Continue
		if options.Continue == "" {
			return Await(ctx, limit, func(ctx context.Context) error { return m.deleteInOrder(ctx, rewriteMark()) })
		}
	}
}

func (m *Master) rewrite(ctx context.Context, secrets []corev1.Secret, limit time.Duration) error {
	rewrites, ctx := errgroup.WithContext(ctx)
	rewrites.SetLimit(parallelRewrites)
	for _, secret := range secrets {
		rewrites.Go(func() error {
			return Await(ctx, limit, func(ctx context.Context) error {
				_, err := m.kube.CoreV1().Secrets(secret.Namespace).Update(ctx, &secret, metav1.UpdateOptions{FieldManager: string(fieldOwner)})
				// After a conflict, someone else has written it since the list, and so encrypted it.
				if err == nil || apierrors.IsConflict(err) || apierrors.IsNotFound(err) {
					return nil
				}
				return fmt.Errorf("the Secret %s/%s: %w", secret.Namespace, secret.Name, err)
			})
		})
	}
	return rewrites.Wait()
}
