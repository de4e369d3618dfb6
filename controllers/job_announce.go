package controllers

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/proviso-jobs/proviso/api/v1alpha1"
	"github.com/proviso-jobs/proviso/internal/clip"
	"github.com/proviso-jobs/proviso/internal/lifecycle"
)

// noteLimit is the longest note that an Event may have.
const noteLimit = 1024

var (
	breachesTotal = counter("proviso_breaches_total", "Contracts broken.", "contract", "action")
	attemptsTotal = counter("proviso_attempts_total", "Attempts ended.", "reason")
	jobsTotal     = counter("proviso_jobs_finished_total", "Jobs ended.", "phase")
)

func counter(name, help string, labels ...string) *prometheus.CounterVec {
	return promauto.With(metrics.Registry).NewCounterVec(
		prometheus.CounterOpts{Name: name, Help: help}, append([]string{"namespace", "queue"}, labels...))
}

// announce emits the Events and metrics of a decision that has been saved. Success has no Event: it would
// cost as much as the job.
func (r *jobReconciler) announce(decision *lifecycle.Decision) {
	job, status := decision.Job, &decision.Job.Status
	event := func(kind string, reason v1alpha1.Reason, action, note string) {
		r.events.Eventf(job, nil, kind, string(reason), action, "%s", clip.Text(note, noteLimit))
	}

	for _, breach := range decision.Breaches {
		breachesTotal.WithLabelValues(job.Namespace, breach.Queue, breach.Contract, string(breach.Action)).Inc()
		// The recorder folds together Events that differ only in their note, so the action names the contract.
		event(corev1.EventTypeWarning, v1alpha1.ReasonContractBreached, string(breach.Action)+" "+clip.Label(breach.Contract), lifecycle.DescribeBreach(breach))
	}
	if attempt := decision.Closed; attempt != nil {
		attemptsTotal.WithLabelValues(job.Namespace, attempt.Queue, string(attempt.Reason)).Inc()
		if !decision.Ended && !decision.Moved {
			event(corev1.EventTypeWarning, v1alpha1.Reason(attempt.Reason), "Retry", attempt.Message)
		}
	}
	switch {
	case decision.Ended:
		jobsTotal.WithLabelValues(job.Namespace, string(status.Queue), string(status.Phase)).Inc()
		if status.Phase == v1alpha1.PhaseFailed {
			event(corev1.EventTypeWarning, status.Reason, "Fail", status.Message)
		}
	case decision.Moved:
		event(corev1.EventTypeNormal, "Moved", "Move", "moved to queue "+string(status.Queue))
	}
}
