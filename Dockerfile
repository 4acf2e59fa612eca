FROM python:3.11-slim-bookworm AS build
WORKDIR /source
COPY . .
# PyPI's torch brings gigabytes of CUDA, and torch only converts the models, once, on the processor.
RUN pip install --no-cache-dir --constraint constraints.txt uv \
 && uv venv /opt/memoryhub \
 && uv pip install --python /opt/memoryhub/bin/python --no-cache --compile-bytecode \
        --torch-backend cpu --constraint constraints.txt '.[media,otel]'

FROM python:3.11-slim-bookworm
# A new volume takes its owner from the folder that it covers.
RUN useradd --uid 10001 --create-home memoryhub \
 && install -d -o memoryhub -g memoryhub -m 700 /var/lib/memoryhub /var/cache/memoryhub
COPY --from=build /opt/memoryhub /opt/memoryhub
ENV PATH=/opt/memoryhub/bin:$PATH \
    MEMORYHUB_HOME=/var/lib/memoryhub \
    MEMORYHUB_CACHE=/var/cache/memoryhub \
    HF_HOME=/var/cache/memoryhub/huggingface
USER 10001
WORKDIR /home/memoryhub
EXPOSE 8000
CMD ["memoryhub", "web", "--host", "0.0.0.0"]
