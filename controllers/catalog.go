package controllers

import (
	"context"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/proviso-jobs/proviso/api/v1alpha1"
	"github.com/proviso-jobs/proviso/internal/family"
	"github.com/proviso-jobs/proviso/internal/spawn"
)

// catalog implements lifecycle.Catalog for one reconcile. A synced cache fails only for an object that is
// not there, or at shutdown, when no write can follow.
type catalog struct {
	ctx       context.Context //nolint:containedctx // it lives no longer than the reconcile
	cache     client.Reader
	leader    *leader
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

func (c catalog) KeyHolder(key string) string { return c.leader.ledger.KeyHolder(c.namespace, key) }

func (c catalog) Room(queue v1alpha1.QueueName) int {
	return c.leader.ledger.Room(c.key(string(queue)))
}

func (c catalog) Job(name string) *v1alpha1.Job {
	if job := new(v1alpha1.Job); c.found(name, job) {
		return job
	}
	return nil
}

func (c catalog) Members(maker types.UID) []family.Member { return c.leader.family.Members(maker) }

func (c catalog) Cycle(job string) []string { return c.leader.family.Cycle(c.key(job)) }

// Needed adds to the index's answer that a maker which finds its Job gone would make it again.
func (c catalog) Needed(job *v1alpha1.Job) bool {
	switch origin := spawn.OriginOf(job); origin.Role {
	case spawn.Child, spawn.Step:
		if parent := c.Job(origin.Maker); parent != nil && parent.UID == origin.MakerUID && parent.Status.Phase != v1alpha1.PhaseSucceeded {
			return true
		}
	case spawn.Run:
		var schedule v1alpha1.Schedule
		if c.found(origin.Maker, &schedule) && schedule.Status.Owed && schedule.Status.LastJob == job.Name {
			return true
		}
	default:
	}
	return c.leader.family.Needed(job)
}

func (c catalog) key(name string) types.NamespacedName {
	return types.NamespacedName{Namespace: c.namespace, Name: name}
}

func (c catalog) found(name string, into client.Object) bool {
	return name != "" && c.cache.Get(c.ctx, c.key(name), into) == nil
}
