// A stand-in operator with a real conversion webhook. What v1 calls "colour", v2 calls "shade".
package main

import (
	"encoding/json"
	"log"
	"net/http"
	"path"
)

const certificates = "/tmp/k8s-webhook-server/serving-certs/"

var fields = map[string]string{"v1": "colour", "v2": "shade"}

type review struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Request    *struct {
		UID     string           `json:"uid"`
		Desired string           `json:"desiredAPIVersion"`
		Objects []map[string]any `json:"objects"`
	} `json:"request,omitempty"`
	Response map[string]any `json:"response,omitempty"`
}

func convert(writer http.ResponseWriter, request *http.Request) {
	var body review
	if err := json.NewDecoder(request.Body).Decode(&body); err != nil || body.Request == nil {
		http.Error(writer, "not a ConversionReview", http.StatusBadRequest)
		return
	}
	asked := body.Request
	for _, object := range asked.Objects {
		from := fields[path.Base(object["apiVersion"].(string))]
		if value, isSet := object[from]; isSet {
			delete(object, from)
			object[fields[path.Base(asked.Desired)]] = value
		}
		object["apiVersion"] = asked.Desired
	}
	body.Request = nil
	body.Response = map[string]any{
		"uid":              asked.UID,
		"convertedObjects": asked.Objects,
		"result":           map[string]string{"status": "Success"},
	}
	writer.Header().Set("Content-Type", "application/json")
	if err := json.NewEncoder(writer).Encode(body); err != nil {
		log.Print(err)
	}
}

func main() {
	// The readiness probe of the tests' bundles uses this port too.
	log.Fatal(http.ListenAndServeTLS(":8081", certificates+"tls.crt", certificates+"tls.key", http.HandlerFunc(convert)))
}
