package controller

import (
	"strings"
	"testing"

	"github.com/berth-dev/berth/internal/controller/election"
)

// The release at 1fd601a left this note, on one line. It lists a release, an edit of a quota, a create and a hot-plug.
const noteOf1fd601a = `{"wait":"0s","unsettled":[
{"resource":{"group":"","version":"v1","resource":"pods"},
 "entry":"pods","namespace":"batch","name":"released","uid":"b1273725-f759-4116-b94c-3dea4adefe2e","revision":703,"within":"34.999999159s"},
{"resource":{"group":"aaq.kubevirt.io","version":"v1alpha1","resource":"applicationawareclusterresourcequotas"},
 "entry":"applicationawareclusterresourcequotas","name":"research","uid":"7e4e19b7-c29d-422c-9947-eb4b26e9e39c","revision":730,"within":"32.536346922s","terms":true,"counts":["services"]},
{"resource":{"group":"","version":"v1","resource":"pods"},
 "entry":"pods","namespace":"licensed","name":"pinned","uid":"9f3f6f39-8b2f-4913-9991-04ec6f098300","within":"24.473790715s",
 "price":{"count/pods":"1","cpu":"2","pods":"1","requests.cpu":"2"},"scope":{"priorityClass":"high"}},
{"resource":{"group":"kubevirt.io","version":"v1","resource":"virtualmachineinstances"},
 "entry":"hot-plugs","namespace":"machines","name":"migrating","uid":"7c5d8ad2-678b-4552-bc7d-e87c35e44d23","revision":691,"within":"24.225880819s"}]}`

// Both ways matter, since replicas of two releases may take turns during an upgrade.
func TestANoteOfTheLastReleaseIsReadAndWrittenUnchanged(t *testing.T) {
	want := strings.Join(strings.Fields(noteOf1fd601a), "")
	if got := (&replica{}).noteOf(&election.Term{Note: want}).text(); got != want {
		t.Errorf("the note became\n%s\nwant\n%s", got, want)
	}
}
