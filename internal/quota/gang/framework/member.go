package framework

import (
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
)

// Job is the kind of Kubernetes' own Jobs.
var Job = &Kind{Name: "Job", Resource: batchv1.SchemeGroupVersion.WithResource("jobs"), Builtin: true, SuspendField: []string{"spec", "suspend"}}

// Kinds has every kind, Job included.
var Kinds = []*Kind{Job}

// MemberOf returns the gang that a pod may be in, or nil.
func MemberOf(*corev1.Pod) *Member { return nil }

// ReadJob is Kind.Read for a Job.
func ReadJob(*batchv1.Job) Spec { return Spec{} }
