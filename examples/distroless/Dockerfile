# Not run by this project's tests. After `make static`, from the top folder:
#   docker build -f examples/distroless/Dockerfile -t sampler build
FROM scratch
COPY sampler-static /sampler
ENTRYPOINT ["/sampler"]
