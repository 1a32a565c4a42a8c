package main

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"net/http"
	"os"
	"os/signal"
	"syscall"

	admissionv1 "k8s.io/api/admission/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/cert"
)

// denier is a program for pods. With one argument it writes a certificate for that host. With an address
// and the folder of the certificate it is a webhook that denies everything, in its pod's name. It is
// ready while that folder has a file named ready.
func denier() {
	if len(os.Args) == 2 {
		certificate, key, err := cert.GenerateSelfSignedCertKey(os.Args[1], nil, nil)
		if err := errors.Join(err, os.WriteFile("tls.crt", certificate, 0o600), os.WriteFile("tls.key", key, 0o600)); err != nil {
			log.Fatal(err)
		}
		return
	}
	if err := os.Chdir(os.Args[2]); err != nil {
		log.Fatal(err)
	}
	pair, err := tls.LoadX509KeyPair("tls.crt", "tls.key")
	if err != nil {
		log.Fatal(err)
	}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /ready", func(w http.ResponseWriter, r *http.Request) { http.ServeFile(w, r, "ready") })
	mux.HandleFunc("POST /", func(w http.ResponseWriter, r *http.Request) {
		var review admissionv1.AdmissionReview
		if err := json.NewDecoder(r.Body).Decode(&review); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		review.Response = &admissionv1.AdmissionResponse{UID: review.Request.UID, Result: &metav1.Status{Message: "no, says " + os.Getenv("POD")}}
		_ = json.NewEncoder(w).Encode(review) // the API server reports a broken answer
	})
	server := &http.Server{Addr: os.Args[1], Handler: mux, TLSConfig: &tls.Config{Certificates: []tls.Certificate{pair}}}
	// Each request then has a connection of its own, and so a pod of its own.
	server.SetKeepAlivesEnabled(false)
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	go func() { log.Fatal(server.ListenAndServeTLS("", "")) }()
	<-ctx.Done()
	fmt.Println("stopped in good order")
}
