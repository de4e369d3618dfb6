package worker

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const (
	keySecret = "proviso-operator-key"
	seedField = "seed"
	// The Queue kind itself owns the workers, so that they go when Proviso is removed, and so that
	// `kubectl drain` sees a controller.
	ownerName = "queues.proviso.dev"
)

// LoadIdentity reads the operator's key from its namespace, and makes one if there is none yet.
func LoadIdentity(ctx context.Context, writer client.Writer, live client.Reader, namespace, agentImage string) (Identity, error) {
	if agentImage == "" {
		return Identity{}, nil
	}
	owner := &metav1.PartialObjectMetadata{}
	kind := apiextensionsv1.SchemeGroupVersion.WithKind("CustomResourceDefinition")
	owner.SetGroupVersionKind(kind)
	if err := live.Get(ctx, types.NamespacedName{Name: ownerName}, owner); err != nil {
		return Identity{}, fmt.Errorf("reading the Queue CRD: %w", err)
	}

	seed := make([]byte, ed25519.SeedSize)
	_, _ = rand.Read(seed) // it never fails
	secret := &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: keySecret},
		Immutable:  new(true), Data: map[string][]byte{seedField: seed},
	}
	key, err := client.ObjectKeyFromObject(secret), writer.Create(ctx, secret)
	if apierrors.IsAlreadyExists(err) {
		secret = &corev1.Secret{}
		err = live.Get(ctx, key, secret)
	}
	if err != nil {
		return Identity{}, fmt.Errorf("loading the operator's key from Secret %s: %w", key, err)
	}
	if seed = secret.Data[seedField]; len(seed) != ed25519.SeedSize {
		return Identity{}, fmt.Errorf("the %q of Secret %s must have %d bytes: delete the Secret to have a new key made", seedField, key, ed25519.SeedSize)
	}
	return Identity{AgentImage: agentImage, Key: ed25519.NewKeyFromSeed(seed), Owner: metav1.OwnerReference{
		APIVersion: kind.GroupVersion().String(), Kind: kind.Kind, Name: ownerName, UID: owner.UID, Controller: new(true),
	}}, nil
}
