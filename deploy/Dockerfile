# From the repository's root: docker build -f deploy/Dockerfile -t streamreject:0.1.0 .
FROM python:3.13-slim AS build
ENV PATH=/opt/streamreject/bin:$PATH NUMBA_CACHE_DIR=/opt/streamreject/numba
WORKDIR /source
COPY pyproject.toml README.md deploy/warm_cache.py ./
COPY streamreject streamreject
COPY connectors connectors
RUN python -m venv /opt/streamreject && pip install --no-cache-dir "/source[confluent]"
# -I: compile the installed package, not the source beside the script.
RUN python -I warm_cache.py && chmod -R a+rX /opt/streamreject

FROM python:3.13-slim
COPY --from=build /opt/streamreject /opt/streamreject
COPY --chmod=755 deploy/entrypoint /opt/streamreject/bin/entrypoint
# Probes and Prometheus come from outside the container, so loopback would not do.
ENV PATH=/opt/streamreject/bin:$PATH \
    HOME=/tmp \
    NUMBA_CACHE_DIR=/tmp/numba \
    OMP_NUM_THREADS=1 \
    STREAMREJECT_HTTP=0.0.0.0:9464 \
    STREAMREJECT_LOG_FORMAT=json
WORKDIR /tmp
USER 10001:10001
EXPOSE 9464
HEALTHCHECK --start-period=60s \
    CMD ["python", "-c", "import urllib.request as r; r.urlopen('http://127.0.0.1:9464/healthz')"]
ENTRYPOINT ["entrypoint"]
CMD ["run"]
