FROM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN CGO_ENABLED=0 go build -trimpath -ldflags="-s -w" -o /weir ./cmd/weir && mkdir /data

FROM scratch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /weir /weir
COPY --from=build --chown=65532:65532 /data /data
USER 65532:65532
# The default data_dir is /data/weir-data. It holds spend, usage and open alerts, which must outlast the container.
WORKDIR /data
VOLUME /data
EXPOSE 8787
ENTRYPOINT ["/weir"]
CMD ["serve", "--config", "/etc/weir/weir.yaml", "--listen", ":8787"]
