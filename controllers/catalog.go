package controllers

import (
	"context"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/proviso-jobs/proviso/api/v1alpha1"
	"github.com/proviso-jobs/proviso/internal/dispatch"
)

// catalog implements lifecycle.Catalog for one reconcile. A synced cache fails only for an object that is
// not there, or at shutdown, when no write can follow.
type catalog struct {
	ctx       context.Context //nolint:containedctx // it lives no longer than the reconcile
	cache     client.Reader
	ledger    *dispatch.Ledger
	namespace string
}

func (c catalog) Queue(name v1alpha1.QueueName) *v1alpha1.Queue {
	if queue := new(v1alpha1.Queue); c.found(string(name), queue) {
		return queue
	}
	return nil
}

func (c catalog) Contract(name v1alpha1.ContractName) *v1alpha1.Contract {
	if contract := new(v1alpha1.Contract); c.found(string(name), contract) {
		return contract
	}
	return nil
}

func (c catalog) KeyHolder(key string) string { return c.ledger.KeyHolder(c.namespace, key) }

func (c catalog) found(name string, into client.Object) bool {
	return name != "" && c.cache.Get(c.ctx, types.NamespacedName{Namespace: c.namespace, Name: name}, into) == nil
}
