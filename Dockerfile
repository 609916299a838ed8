# The default target serves. The target `train` adds torch.
# BASE is any Debian-like image with Python 3.11 and its venv module.
ARG BASE=python:3.11.13-slim-bookworm

FROM ${BASE} AS pip
# Wheels in deploy/requirements/wheels are preferred, and with PIP_NO_INDEX=1 the build needs no network.
ARG PIP_NO_INDEX=0
ENV PIP_NO_INDEX=${PIP_NO_INDEX} PIP_FIND_LINKS=/requirements/wheels PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1
COPY deploy/requirements /requirements
RUN mkdir -p /requirements/wheels \
    && python3 -m venv /opt/build \
    && /opt/build/bin/pip install --require-hashes -r /requirements/build.txt \
    && python3 -m venv --without-pip /opt/adapos \
    && /opt/build/bin/pip --python /opt/adapos/bin/python install --require-hashes -r /requirements/serve.txt

FROM pip AS serve-packages
COPY . /source
RUN /opt/build/bin/pip wheel --no-deps --no-build-isolation --wheel-dir /wheel /source \
    && /opt/build/bin/pip --python /opt/adapos/bin/python install /wheel/*.whl --no-index

FROM pip AS train-packages
# PyPI's torch brings several GB of CUDA on x86-64. TORCH_INDEX can name an index that has the CPU build.
ARG TORCH_INDEX=
RUN /opt/build/bin/pip --python /opt/adapos/bin/python install --require-hashes --no-deps -r /requirements/train.txt \
    && /opt/build/bin/pip --python /opt/adapos/bin/python install ${TORCH_INDEX:+--index-url "$TORCH_INDEX"} torch==2.13.0
COPY --from=serve-packages /wheel /wheel
RUN /opt/build/bin/pip --python /opt/adapos/bin/python install /wheel/*.whl --no-index

FROM ${BASE} AS runtime
RUN useradd --uid 10001 --user-group --no-create-home adapos && install -d -o adapos -g adapos /data
ENV PATH=/opt/adapos/bin:/usr/local/bin:/usr/bin:/bin PYTHONUNBUFFERED=1
# Otherwise ONNX Runtime reports its use to its maker.
ENV ORT_DISABLE_TELEMETRY=1
USER 10001:10001
WORKDIR /data
ENTRYPOINT ["adapos"]

FROM runtime AS train
COPY --from=train-packages /opt/adapos /opt/adapos
# torch and Matplotlib keep caches, and torch asks for the user's name, which a user id given at run time lacks.
ENV HOME=/tmp USER=adapos
CMD ["train", "--help"]

FROM runtime AS serve
COPY --from=serve-packages /opt/adapos /opt/adapos
# On this address the server refuses to start without ADAPOS_API_KEY.
ENV ADAPOS_HOST=0.0.0.0 ADAPOS_PORT=8000
EXPOSE 8000
HEALTHCHECK --interval=10s --timeout=5s --start-period=15s CMD ["python3", "-I", "-S", "-c", \
    "import http.client as h, os; c = h.HTTPConnection('127.0.0.1', int(os.environ['ADAPOS_PORT'])); c.request('GET', '/readyz'); raise SystemExit(c.getresponse().status != 200)"]
CMD ["serve"]
