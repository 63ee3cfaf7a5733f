// Calls rankmeld: one unary call, one stream, and one request that it refuses.
package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"math/rand/v2"
	"os"
	"strings"
	"time"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	pb "example.com/rankmeld-client/gen/rankmeld/v1"
)

const maxAttempts = 5

// Overload and shutdown are UNAVAILABLE, and every call is safe to repeat.
const serviceConfig = `{"methodConfig": [{
	"name": [{"service": "rankmeld.v1.RankingService"}],
	"retryPolicy": {
		"maxAttempts": 5,
		"initialBackoff": "0.05s",
		"maxBackoff": "1s",
		"backoffMultiplier": 3,
		"retryableStatusCodes": ["UNAVAILABLE"]
	}
}]}`

// connect uses TLS if RANKMELD_CA names an authority. Keep the connection and share it.
func connect() (*grpc.ClientConn, error) {
	transport := insecure.NewCredentials()
	if authority := os.Getenv("RANKMELD_CA"); authority != "" {
		var err error
		if transport, err = credentials.NewClientTLSFromFile(authority, ""); err != nil {
			return nil, err
		}
	}
	return grpc.NewClient(cmp.Or(os.Getenv("RANKMELD_ADDR"), "127.0.0.1:50051"),
		grpc.WithTransportCredentials(transport), grpc.WithDefaultServiceConfig(serviceConfig))
}

func show(label string, response *pb.FuseResponse) {
	var results []string
	for _, result := range response.GetResults() {
		results = append(results, fmt.Sprintf("%s %.4f", result.GetId(), result.GetScore()))
	}
	fmt.Printf("%s: %s\n", label, strings.Join(results, ", "))
}

// stream sends one query a list at a time, as you would when each retriever answers.
func stream(ctx context.Context, client pb.RankingServiceClient, lists []*pb.CandidateList) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	call, err := client.FuseStream(ctx)
	if err != nil {
		return err
	}
	go func() {
		for i, list := range lists {
			request := &pb.FuseRequest{Lists: []*pb.CandidateList{list}}
			if call.Send(&pb.FuseStreamRequest{QueryId: "q1", Request: request, More: i+1 < len(lists)}) != nil {
				return // Recv reports the cause.
			}
		}
		_ = call.CloseSend()
	}()
	for {
		answer, err := call.Recv()
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		case answer.GetError() != nil:
			return status.Error(codes.Code(answer.GetError().GetCode()), answer.GetError().GetMessage())
		case answer.GetProvisional():
			show("provisional", answer.GetResponse())
		default:
			show("final", answer.GetResponse())
		}
	}
}

// reasonAndField reads the details of a failed call. Branch on the reason: the message may be reworded.
func reasonAndField(err error) (reason, field string) {
	for _, detail := range status.Convert(err).Details() {
		switch detail := detail.(type) {
		case *errdetails.ErrorInfo:
			reason = detail.GetReason()
		case *errdetails.BadRequest:
			for _, violation := range detail.GetFieldViolations() {
				field = violation.GetField()
			}
		}
	}
	return reason, field
}

func run() error {
	connection, err := connect()
	if err != nil {
		return err
	}
	defer connection.Close()
	client := pb.NewRankingServiceClient(connection)

	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	if token := os.Getenv("RANKMELD_TOKEN"); token != "" {
		ctx = metadata.AppendToOutgoingContext(ctx, "authorization", "Bearer "+token)
	}

	keyword := &pb.CandidateList{Name: "keyword", Ids: []string{"a", "b", "c"}, Scores: []float64{12.1, 9.4, 3.2}}
	vector := &pb.CandidateList{
		Name:      "vector",
		Ids:       []string{"b", "d", "a"},
		Scores:    []float64{0.12, 0.31, 0.45},
		Direction: pb.Direction_DIRECTION_LOWER_IS_BETTER,
	}
	lists := []*pb.CandidateList{keyword, vector}

	response, err := client.Fuse(ctx, &pb.FuseRequest{Lists: lists, TopK: proto.Uint32(10)})
	if err != nil {
		return err
	}
	show("fused", response)

	// gRPC stops retrying a stream once it has begun, so resend what has no final answer.
	for attempt, backoff := 1, 50*time.Millisecond; ; attempt, backoff = attempt+1, min(3*backoff, time.Second) {
		if err = stream(ctx, client, lists); err == nil {
			break
		}
		if attempt == maxAttempts || status.Code(err) != codes.Unavailable {
			return err
		}
		time.Sleep(rand.N(backoff))
	}

	// Distances that do not say so are refused, rather than ranked backwards.
	distances := &pb.CandidateList{Ids: vector.Ids, Scores: vector.Scores}
	_, err = client.Fuse(ctx, &pb.FuseRequest{Lists: []*pb.CandidateList{distances}})
	if status.Code(err) != codes.InvalidArgument {
		return err
	}
	reason, field := reasonAndField(err)
	fmt.Printf("refused: %s at %s\n", reason, field)
	return nil
}

func main() {
	if err := run(); err != nil {
		log.Fatal(err)
	}
}
