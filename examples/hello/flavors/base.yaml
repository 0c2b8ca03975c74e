# The file's name is the flavor's, and its Dockerfile is dockerfiles/base.Dockerfile.
# A root flavor starts from an image. Every other flavor names a parent instead.
image: ${BASE_IMAGE:-busybox:1.37}
