td_library(td_codec USES td_base
           PACKAGES libpng libjpeg libtiff-4 libwebpdemux libwebp libgif libexif sndfile libmpg123
                    soxr)
