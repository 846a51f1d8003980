FROM python:3.15-slim AS build
RUN python -m venv /opt/driftwatch
WORKDIR /src
COPY requirements.lock ./
RUN /opt/driftwatch/bin/pip install --no-cache-dir -r requirements.lock
COPY pyproject.toml README.md LICENSE ./
COPY docs docs
COPY driftwatch driftwatch
RUN /opt/driftwatch/bin/pip install --no-cache-dir --no-deps .

FROM python:3.15-slim
RUN useradd --uid 10001 --user-group --no-create-home driftwatch \
    && install -d -o driftwatch -g driftwatch /var/lib/driftwatch
COPY --from=build /opt/driftwatch /opt/driftwatch
ENV PATH=/opt/driftwatch/bin:$PATH
# By number, so that Kubernetes can tell that it is not root.
USER 10001:10001
EXPOSE 9788
ENTRYPOINT ["driftwatch"]
CMD ["run", "--config", "/etc/driftwatch/config.yml", "--listen", "0.0.0.0:9788", "--state-dir", "/var/lib/driftwatch"]
