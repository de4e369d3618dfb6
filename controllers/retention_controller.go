package controllers

import (
	"context"

	"golang.org/x/sync/errgroup"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/proviso-jobs/proviso/api/v1alpha1"
	"github.com/proviso-jobs/proviso/internal/lifecycle"
	"github.com/proviso-jobs/proviso/internal/when"
)

const (
	// pruneBatch keeps one queue from holding up the others.
	pruneBatch = 256
	// pruners is enough for deletions to keep up with a queue at full speed.
	pruners = 8
)

// retentionReconciler deletes the finished Jobs that a queue does not keep. It also runs for the Jobs in no
// queue, and for those whose Queue has gone.
type retentionReconciler struct {
	*leader
	client client.Client
}

// Reconcile deletes one batch.
func (r *retentionReconciler) Reconcile(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
	var policy v1alpha1.Retention
	known := catalog{ctx, r.client, r.leader, request.Namespace}
	if queue := known.Queue(v1alpha1.QueueName(request.Name)); queue != nil {
		if queue.Spec.Unreadable != "" {
			return ctrl.Result{}, nil // it may ask to keep more than the defaults do
		}
		policy = queue.Spec.Retention
	}
	now, spared := r.clock.Now(), false
	surplus, next := r.shelves.Surplus(request.NamespacedName, policy, now, pruneBatch, func(job *v1alpha1.Job) bool {
		needed := known.Needed(job)
		spared = spared || needed
		return needed
	})
	if spared {
		next = when.Earliest(next, now.Add(lifecycle.NeedRecheck))
	}
	r.wake.retention.At(request.NamespacedName, next)
	if len(surplus) == pruneBatch {
		defer r.wake.retention.Soon(request.NamespacedName)
	}

	var deletions errgroup.Group
	deletions.SetLimit(pruners)
	for _, job := range surplus {
		deletions.Go(func() error {
			err := deleteJob(ctx, r.client, job)
			if err == nil {
				r.shelves.Remove(job)
			}
			return err
		})
	}
	return ctrl.Result{}, deletions.Wait()
}
