package lifecycle

import (
	"fmt"
	"time"

	"github.com/proviso-jobs/proviso/api/v1alpha1"
	"github.com/proviso-jobs/proviso/internal/contract"
	"github.com/proviso-jobs/proviso/internal/dispatch"
	"github.com/proviso-jobs/proviso/internal/jsontext"
)

// considerStart is for a Job with no attempt open.
func (d *Decision) considerStart() {
	if d.turnAway() {
		return
	}
	missing := d.resolve()
	// The ledger has to see a closed attempt, a move or a reopening before it can admit the Job again.
	settled := d.before.Status.Open == nil && !d.before.Status.Phase.Finished() && !d.Moved
	if !d.Moved {
		if stop := d.judge(d.contracts, &contract.Subject{Until: d.now, Ready: missing == nil}); stop != nil {
			d.carryOut(stop)
			return
		}
		d.wakeAtDeadlines(d.contracts, 0)
	}

	switch requested := d.Job.RequestedStart(); {
	case missing != nil:
		d.say(missing.Reason, missing.Message)
	case d.Job.Spec.Suspend:
		d.say(v1alpha1.ReasonSuspended, "suspended: set spec.suspend to false to go on")
	case !d.reached(requested):
		d.say(v1alpha1.ReasonScheduled, "waiting until "+clockTime(requested))
	case !d.reached(d.status.NextAttemptAt.Time):
		d.say(pauseReason(d.status), fmt.Sprintf("%s; the next is due at %s", d.lastEnding(), clockTime(d.status.NextAttemptAt.Time)))
	case settled:
		d.Ready = true
	case !d.Moved:
		d.say(v1alpha1.ReasonQueued, "waiting to be admitted")
	}
}

// Wait records what a ready Job waits for. Nothing announces that a lock has changed hands, or that another
// limit has become the nearest, so such a cause is reviewed after a while.
func (d *Decision) Wait(cause dispatch.Cause, reviewAfter time.Duration) {
	d.say(cause.Reason, cause.Message)
	if len(d.Job.Spec.Locks) > 0 || cause.Reason == v1alpha1.ReasonWaitingForGroup || cause.Reason == v1alpha1.ReasonRateLimited {
		d.reached(d.now.Add(reviewAfter))
	}
	d.setConditions()
}

// turnAway ends a Job that must never start.
func (d *Decision) turnAway() bool {
	fault := specFault(&d.Job.Spec)
	switch rejection := d.facts.Rejection; {
	case fault != "":
		d.end(v1alpha1.PhaseFailed, v1alpha1.ReasonInvalidSpec, fault)
	case rejection != nil && rejection.Reason == v1alpha1.ReasonDuplicate:
		d.end(v1alpha1.PhaseCancelled, rejection.Reason, rejection.Message)
	case rejection != nil:
		d.end(v1alpha1.PhaseFailed, rejection.Reason, rejection.Message)
	case !d.expiry().IsZero() && d.reached(d.expiry()):
		d.carryOut(d.expired())
	}
	return d.status.Phase.Finished()
}

func specFault(spec *v1alpha1.JobSpec) string {
	if spec.Unreadable != "" {
		return "the spec cannot be read: " + spec.Unreadable
	}
	if size := len(jsontext.Payload(spec.Payload)); size > v1alpha1.MaxPayloadBytes {
		return fmt.Sprintf("the payload has %d bytes, and the limit is %d: store it elsewhere, and pass a reference", size, v1alpha1.MaxPayloadBytes)
	}
	if size := len(jsontext.Headers(spec.Headers)); size > v1alpha1.MaxPayloadBytes {
		return fmt.Sprintf("the headers have %d bytes, and the limit is %d", size, v1alpha1.MaxPayloadBytes)
	}
	return ""
}

// expiry is when it becomes too late for the first process to start. It is zero if it never does.
func (d *Decision) expiry() time.Time {
	if d.Job.Spec.ExpireAfter == "" || d.status.Used.Starts > 0 {
		return time.Time{}
	}
	due := d.Job.RequestedStart()
	if due.Before(d.status.SubmittedAt.Time) {
		due = d.status.SubmittedAt.Time
	}
	return due.Add(d.Job.Spec.ExpireAfter.Std())
}

func (d *Decision) expired() *v1alpha1.Stop {
	message := fmt.Sprintf("it did not start within its expireAfter of %s", d.Job.Spec.ExpireAfter)
	if last := d.before.Status; last.Phase == v1alpha1.PhasePending && last.Message != "" {
		message += "; it was " + string(last.Reason) + ": " + last.Message
	}
	return &v1alpha1.Stop{Cause: v1alpha1.StopExpired, Message: message}
}

func pauseReason(status *v1alpha1.JobStatus) v1alpha1.Reason {
	if status.Reason == v1alpha1.ReasonSnoozed {
		return v1alpha1.ReasonSnoozed
	}
	return v1alpha1.ReasonBackoff
}
