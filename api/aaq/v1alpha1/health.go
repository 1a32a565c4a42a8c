package v1alpha1

// ReasonCannotRelease is the reason of the AAQ object's conditions while Berth's leader can release no pod,
// as when it lacks a CRD or a right.
const ReasonCannotRelease = "CannotRelease"
