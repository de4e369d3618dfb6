package expr

import (
	"sync"

	"github.com/google/cel-go/interpreter"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"github.com/proviso-jobs/proviso/api/v1alpha1"
	"github.com/proviso-jobs/proviso/internal/jsontext"
)

const (
	payloadName = "payload"
	headersName = "headers"
	inputsName  = "inputs"
	jobName     = "job"
	resultName  = "result"
	attemptName = "attempt"
)

// Variables are the values that expressions see. JSON is decoded once, and only if an expression reads it.
type Variables struct {
	job             *v1alpha1.Job
	attempt         *v1alpha1.Attempt
	payload, result func() jsontext.Value
}

// NewVariables returns the variables for a Job and, after a run, its attempt and result.
func NewVariables(job *v1alpha1.Job, attempt *v1alpha1.Attempt, result *apiextensionsv1.JSON) *Variables {
	lazily := func(stored *apiextensionsv1.JSON) func() jsontext.Value {
		return sync.OnceValue(func() jsontext.Value { return jsontext.Decode(stored) })
	}
	return &Variables{job: job, attempt: attempt, payload: lazily(job.Spec.Payload), result: lazily(result)}
}

// ResolveName implements interpreter.Activation.
func (v *Variables) ResolveName(name string) (any, bool) {
	switch job := v.job; name {
	case payloadName:
		return v.payload(), true
	case resultName:
		return v.result(), true
	case headersName:
		return job.Spec.Headers, true
	case inputsName:
		return map[string]any{}, true
	case jobName:
		return map[string]any{
			"name": job.Name, "namespace": job.Namespace, "labels": job.Labels, "annotations": job.Annotations,
			"queue": string(job.CurrentQueue()), "group": job.Spec.Group, "priority": job.Spec.Priority,
			"createdAt": job.CreationTimestamp.Time,
		}, true
	case attemptName:
		started, finished := v.attempt.StartedAt.Time, v.attempt.FinishedAt.Time
		return map[string]any{
			"number": v.attempt.Number, "queue": v.attempt.Queue, "pod": v.attempt.Pod,
			"startedAt": started, "finishedAt": finished, "duration": finished.Sub(started),
		}, true
	}
	return nil, false
}

// Parent implements interpreter.Activation.
func (*Variables) Parent() interpreter.Activation { return nil }
